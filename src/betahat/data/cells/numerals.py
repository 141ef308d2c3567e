"""Numbers as people write them: decimal commas, grouped thousands, signs of money and per cent."""

import polars as pl

_POINT_GROUPS = r"[1-9][0-9]{0,2}(?:[, '][0-9]{3})+"
_COMMA_GROUPS = r"[1-9][0-9]{0,2}(?:[. '][0-9]{3})+"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
# What is a number if the point, or the comma, is the decimal mark. `1,234` matches both.
WITH_POINT = (
    rf"^[+-]?(?:(?:[0-9]+|{_POINT_GROUPS}|{_LAKHS})(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}$"
    r"|^[+-]?(?i:inf|infinity)$"
)
WITH_COMMA = (
    rf"^[+-]?(?:(?:[0-9]+|{_COMMA_GROUPS})(?:,[0-9]+)?|,[0-9]+){_EXPONENT}$"
    r"|^[+-]?(?i:inf|infinity)$"
)
_KOREAN_YEAR = r"^((?:1[6-9]|2[01])[0-9]{2}) ?년도?$"
# Leading zeros, more digits than a float holds, or 2020년: as a level, it keeps its spelling.
CODE = rf"^[+-]?(?:0[0-9]+|[0-9]{{16,}})$|{_KOREAN_YEAR}"
# Korean fonts draw the backslash as the won sign, and CP949 files store it so.
_SIGN = r"US\$|R\$|[%\p{Sc}\\원]"
_SIGNED = rf"^[+(-]? ?(?:{_SIGN}).*[0-9]|[0-9]\)? ?(?:{_SIGN})\)?$"
# Excel's accounting format writes no money as a sign and a dash.
_ACCOUNTING_ZERO = r"^[\p{Sc}\\] *-$|^- *\p{Sc}$"
_NEGATIVE = r"^\(([0-9.,' ]+)\)$|^([0-9.,' ]+)-$"
_POWERS = {
    "k": 3,
    "m": 6,
    "mn": 6,
    "million": 6,
    "b": 9,
    "bn": 9,
    "billion": 9,
    "t": 12,
    "천": 3,
    "만": 4,
    "십만": 5,
    "백만": 6,
    "천만": 7,
    "억": 8,
    "십억": 9,
    "조": 12,
}
_POWER = f"(?i:{'|'.join(_POWERS)})"
# Without a sign of money, 4.2M may be metres or moles.
SCALED = rf"^(.*\p{{Sc}}.*[0-9]) ?({_POWER})$|^(.*[0-9]) ?({_POWER}) ?([\p{{Sc}}원])$"
_DRESSED = r"[%$\\(]|-$|[^\x00-\x7f가-힣]|원|[0-9]{4} ?년도?$"
_SIMPLY_DRESSED = r"^-?[0-9][0-9.,]*[%원€]?$|^[$€£₩][0-9][0-9.,]*$"


def unit_signs(cells: pl.Series) -> pl.Series:
    """The sign of money, per cent or a year in each cell, or an empty string."""
    return cells.str.extract(f"{_SIGN}|[％＼년]", 0).str.normalize("NFKC").fill_null("")


def bare(cells: pl.Series) -> pl.Series:
    """The cells without such a sign, in ASCII digits, and with any minus in front."""
    if not cells.str.contains(_DRESSED).any():
        return cells
    if cells.str.contains(_SIMPLY_DRESSED).all():
        return cells.str.strip_chars("$€£₩%원")
    # Only width and spaces are folded: full NFKC would make 10² the number 102.
    wide = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
    plain = wide | {"−": "-", "–": "-", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "}
    cells = cells.str.replace_many(list(plain), list(plain.values()))
    if cells.str.contains(SCALED).any():
        word = cells.str.replace(SCALED, "${2}${4}").str.to_lowercase()
        exponent = word.replace_strict({w: f"e{n}" for w, n in _POWERS.items()}, default="")
        cells = cells.str.replace(SCALED, "${1}${3}") + exponent
    cells = cells.str.replace(_ACCOUNTING_ZERO, "0").str.replace(_KOREAN_YEAR, "${1}")
    cells = cells.str.replace(f" ?(?:{_SIGN}) ?", "").zip_with(cells.str.contains(_SIGNED), cells)
    return cells.str.strip_chars(" ").str.replace(_NEGATIVE, "-${1}${2}")


def plain_values(cells: pl.Series, decimal: str) -> pl.Series:
    """The numbers that are written with no other mark than this one; null for other cells."""
    if decimal == ",":
        cells = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def values(cells: pl.Series, decimal: str) -> pl.Series:
    """The numbers in cells that are known to match the pattern of this decimal mark."""
    cells = bare(cells).str.replace_all("[. ']" if decimal == "," else "[, ']", "")
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
