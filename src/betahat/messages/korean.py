"""What Korean asks of a template: particles that suit the name before them, and one register."""

import re
import unicodedata

# Each particle after a consonant, and after a vowel.
_PARTICLES = [("은", "는"), ("이", "가"), ("을", "를"), ("과", "와"), ("으로", "로")]
_SPELLINGS = {
    spelling: pair
    for pair in _PARTICLES
    for spelling in (*pair, "{}({})".format(*pair), "{1}({0})".format(*pair))
} | {"(으)로": _PARTICLES[-1]}
_ANY = "|".join(map(re.escape, sorted(_SPELLINGS, key=len, reverse=True)))
_AFTER_VALUE = re.compile(rf"(\}}[)\]'\"”]*)({_ANY})(?![가-힣])")
# Unicode keeps this character for a program's own use.
_MARK = "\ufdd2"
_MARKED = re.compile(f"{_MARK}({_ANY})")

# The final consonants that matter here, as Unicode numbers them within a syllable.
_NONE, _N, _L, _B, _SS = 0, 4, 8, 17, 20
# How digits, spelled-out letters and English words end when a Korean reads them aloud.
_READ_WITH_L = re.compile(r"([178]|[lL]|[^aeiou]le|[aeiou]le|(?<![a-z])r|R)$")
_READ_WITH_CONSONANT = re.compile(
    r"([036²mnMN]|[aeiouy][mn]e|ng|ck|[aeiou]c|ook|(oup|out|uit)|(?<![aeiou])[aeiou][bpt])$"
)

# Stems that describe. They end a written sentence in -다, where a verb takes -ㄴ다 or -는다.
_DESCRIPTIVE = re.compile(
    "(없|있|같|낫|낮|높|많|적|작|좋|좁|넓|짧|옳|쉽|가깝|어렵|두껍|그렇|크|다르|아니|나쁘|느리|빠르"
    "|(필요|정확|부족|비슷|무관|가능|충분|유의|중요|동일|안전|안정|강건|적절|확실|타당|양호|유사|유한"
    "|유용|유효|분명|뚜렷|모호|일정|균등|희소|위험|불리|유리|(?<![가-힣])[만약강심])하)$"
)
_VERBS_IN_I = re.compile("((?<![가-힣])(보|쓰|줄|높|놓|섞|묶|쌓)|붙|움직|받아들)이$")
_DROPPED_L = {"기": "길", "머": "멀", "드무": "드물"}
_POLITE = re.compile(r"([가-힣]+지 (?=않))?([가-힣]+)(니다|세요)(?![가-힣])")


def marked(template: str) -> str:
    """The template with a mark on each particle that follows a value, for `with_particles`."""
    return _AFTER_VALUE.sub(rf"\1{_MARK}\2", template)


def with_particles(filled: str) -> str:
    """Both forms stay, as in 은(는), after a name in a script whose sound is unknown."""

    def chosen(found: re.Match[str]) -> str:
        closed, open_ = _SPELLINGS[found[1]]
        final = _final_sound(filled[max(found.start() - 200, 0) : found.start()])
        if final is None:
            return "(으)로" if open_ == "로" else f"{closed}({open_})"
        return open_ if final == _NONE or (final, open_) == (_L, "로") else closed

    return _MARKED.sub(chosen, filled)


def written(template: str) -> str:
    """Polite sentences (-습니다, -세요) in the register of a paper (-다)."""
    return _POLITE.sub(_plain_ending, template)


def _final_sound(words: str) -> int | None:
    # A remark in brackets is not read: 기온(°C)은.
    words = re.sub(r"(?<=[^\s(×])\s?\([^()]*\)(?=\W*$)", "", unicodedata.normalize("NFC", words))
    words = re.sub(r"[^\w%]+$|_+$", "", words)
    if "가" <= words[-1:] <= "힣":
        return _final(words[-1])
    if _READ_WITH_L.search(words):
        return _L
    if _READ_WITH_CONSONANT.search(words):
        return _N
    return _NONE if words[-1:].isascii() or "Α" <= words[-1] <= "ω" else None


def _final(syllable: str) -> int:
    return (ord(syllable) - ord("가")) % 28


def _ending_in(stem: str, final: int) -> str:
    return stem[:-1] + chr(ord(stem[-1]) - _final(stem[-1]) + final)


def _plain_ending(found: re.Match[str]) -> str:
    negated, stem = found[1] or "", found[2]
    if found[3] == "세요":
        return f"{'않' if stem == '마' else stem.removesuffix('으')}는 것이 좋다"
    if stem.endswith("습"):
        stem = stem[:-1]
        is_state = _final(stem[-1]) == _SS or _DESCRIPTIVE.search(negated[:-2] or stem)
        stem = re.sub("했$", "하였", stem)
        return f"{negated}{stem}{'다' if is_state else '는다'}"
    if _final(stem[-1]) != _B:
        return found[0]
    stem = _ending_in(stem, _NONE)
    is_copula = stem.endswith("이") and not _VERBS_IN_I.search(stem)
    if is_copula or stem in _DROPPED_L or _DESCRIPTIVE.search(stem):
        return f"{_DROPPED_L.get(stem, stem)}다"
    return f"{_ending_in(stem, _N)}다"
