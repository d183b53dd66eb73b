"""C identifiers from users' names."""

import re
import unicodedata

# NAME.h is on the include path, where it would shadow a header of the same name.
RESERVED_NAMES = re.compile(
    r"alloca|arduino|assert|complex|ctype|endian|errno|features|fenv|float|harness|inttypes|limits|locale|main|math|"
    r"memory|newlib|setjmp|signal|startup|std(arg|bool|def|int|io|lib)|strings?|threads|time|unistd|vacl|wchar",
    re.IGNORECASE,
)
# Arduino's cores and bundled libraries. A library's src/ precedes them on the include path, and the file systems of
# Windows and macOS ignore case.
ARDUINO_HEADERS = re.compile(
    r"binary|client|dnsserver|eeprom|esp|ethernet|firmata|fs|hardware(i2c|serial|spi)|hid|httpclient|i2s|ipaddress|"
    r"keyboard|liquidcrystal|littlefs|mouse|pdm|pgmspace|pins_arduino|pluggableusb|preferences|print|printable|"
    r"ringbuffer|sd|server|servo|softwareserial|spi|spiffs|stepper|stream|tft|ticker|tone|uart|udp|update|usb|usbapi|"
    r"variant|wcharacter|webserver|wifi(client|server|udp)?|wire|wiring_private|wstring",
    re.IGNORECASE,
)
MAX_NAME_LENGTH = 48


def make_c_identifier(text: str) -> str:
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = "_".join(re.findall(r"[A-Za-z0-9]+", ascii_text))[:MAX_NAME_LENGTH].rstrip("_")
    if not name or name[0].isdigit() or RESERVED_NAMES.fullmatch(name):
        return f"part_{name}".rstrip("_")
    return name


def build_library_name(text: str) -> str:
    """A C identifier for a program, whose NAME.h shadows no header of the C library or of Arduino."""
    name = make_c_identifier(text)
    return f"part_{name}" if ARDUINO_HEADERS.fullmatch(name) else name
