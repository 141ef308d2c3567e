"""The message catalogues agree with each other and with the source."""

import ast
import re
from functools import cache
from pathlib import Path
from string import Formatter

import pytest

import betahat
from betahat import tables
from betahat.messages import LANGUAGES, MENTION, Spoken, Text, catalogue, worded_for

PACKAGE = Path(betahat.__file__).parent
SUBJECTS = sorted({path.stem for path in (PACKAGE / "messages").glob("*/*.toml")})


def templates(entry):
    return list(entry.values()) if isinstance(entry, dict) else [entry]


def placeholders(entry):
    plain = [MENTION.sub("", template) for template in templates(entry)]
    names = {name for t in plain for _, name, _, _ in Formatter().parse(t) if name}
    return {re.split(r"[.\[]", name)[0] for name in names}


@cache
def nodes():
    return [
        (path.relative_to(PACKAGE), node)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    ]


@cache
def named_keys():
    """The source's strings, and a pattern for each f-string that starts with a subject."""
    literals, patterns = set(), []
    for _, node in nodes():
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            literals.add(node.value)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "explained":
            literals.add(getattr(node.args[0], "value", "").replace(".", ".help_"))
        elif isinstance(node, ast.JoinedStr):
            parts = [p.value if isinstance(p, ast.Constant) else None for p in node.values]
            if parts and parts[0] and "." in parts[0] and parts[0].split(".")[0] in SUBJECTS:
                patterns.append("".join(r"\w*" if p is None else re.escape(p) for p in parts))
    return literals, re.compile("|".join(patterns))


@cache
def page_source():
    files = [path for kind in ("js", "html") for path in (PACKAGE / "web").rglob(f"*.{kind}")]
    return " ".join(path.read_text(encoding="utf-8") for path in files)


def is_named_by_the_page(name):
    """The page's scripts give a key whole, or join it from a stem and an ending."""
    stem, _, ending = name.partition("_")
    ways = [rf"\b{name}\b", rf"`{stem}_\$\{{", rf"\}}_{ending}`", rf'"{stem}"']
    return re.search("|".join(ways), page_source())


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("language", [language for language in LANGUAGES if language != "en"])
def test_every_language_has_the_same_keys_and_placeholders(subject, language):
    english, other = catalogue("en", subject), catalogue(language, subject)
    # How a command is spelled in code is the same in every language.
    english = {k: v for k, v in english.items() if not k.endswith((".python", ".command"))}
    assert set(english) == set(other)
    # A language without plurals need not show the count that chooses the English form.
    differing = [
        key
        for key, entry in english.items()
        if (placeholders(entry) ^ placeholders(other[key]))
        - ({"count"} if isinstance(entry, dict) else set())
    ]
    assert differing == []


@pytest.mark.parametrize("subject", SUBJECTS)
def test_plural_entries_have_both_forms(subject):
    for language in LANGUAGES:
        for key, entry in catalogue(language, subject).items():
            assert isinstance(entry, str) or set(entry) == {"one", "other"}, key


@pytest.mark.parametrize("subject", SUBJECTS)
def test_no_korean_sentence_is_left_in_english(subject):
    left = [
        key
        for key, entry in catalogue("ko", subject).items()
        for template in templates(entry)
        if len(re.findall("[a-z]{2,} ", re.sub(r"\{.*?\}", "", template))) > 3
        and not re.search("[가-힣]", template)
    ]
    assert left == []


@pytest.mark.parametrize("subject", [subject for subject in SUBJECTS if subject != "web"])
def test_a_korean_windows_console_can_print_every_message(subject):
    for language in LANGUAGES:
        words = [t for entry in catalogue(language, subject).values() for t in templates(entry)]
        text = tables.to_text(tables.Document(None, [tables.Paragraph(words)]))
        assert set(text) - set(text.encode("cp949", "ignore").decode("cp949")) == set()


def test_every_message_in_the_source_exists_and_gets_its_values():
    faults = []
    for path, node in nodes():
        if getattr(getattr(node, "func", None), "id", "") not in ("Text", "headed", "explained"):
            continue
        if not (node.args and isinstance(node.args[0], ast.Constant)):
            continue
        key = node.args[0].value
        subject, _, name = key.partition(".")
        entry = catalogue("en", subject).get(name) if subject in SUBJECTS else None
        given = {keyword.arg for keyword in node.keywords}
        if entry is None:
            faults.append(f"{path}: no message {key}")
        elif None not in given:
            needed = placeholders(entry) | ({"count"} if isinstance(entry, dict) else set())
            faults += [f"{path}: {key} lacks {value}" for value in needed - given]
    assert faults == []


@pytest.mark.parametrize("subject", sorted({*SUBJECTS} - {"options", "commands"}))
def test_no_message_is_unused(subject):
    literals, built = named_keys()
    unused = [
        name
        for name in catalogue("en", subject)
        if f"{subject}.{name}" not in literals
        and not built.fullmatch(f"{subject}.{name}")
        and not (subject in ("web", "page") and is_named_by_the_page(name))
    ]
    assert unused == []


@pytest.mark.parametrize("subject", sorted({*SUBJECTS} - {"commands"}))
@pytest.mark.parametrize("language", LANGUAGES)
def test_no_message_spells_a_flag_a_keyword_or_a_command(subject, language):
    options = {key.partition(".")[0] for key in catalogue("en", "options")}
    commands = {key.partition(".")[0] for key in catalogue("en", "commands")} - {"serve"}
    keyword, command = rf"\b({'|'.join(options)})=(?![a-z])", rf"betahat ({'|'.join(commands)})\b"
    spelled = re.compile(rf"--[a-z]|(?<![\w-])-o\b|{keyword}|{command}")
    faults = [
        key
        for key, entry in catalogue(language, subject).items()
        for template in templates(entry)
        if spelled.search(MENTION.sub("", template))
    ]
    assert faults == []


@pytest.mark.parametrize("subject", SUBJECTS)
def test_every_language_mentions_the_same_known_options_and_commands(subject):
    def mentioned(entry):
        return {found for template in templates(entry) for found in MENTION.findall(template)}

    for key, entry in catalogue("ko", subject).items():
        assert mentioned(entry) == mentioned(catalogue("en", subject)[key]), key
        for sign, name, _ in mentioned(entry):
            words = catalogue("en", "options" if sign == "@" else "commands")
            assert f"{name}.help" in words or f"{name}.label" in words, key


@pytest.mark.parametrize(
    ("interface", "words"),
    [
        ("python", 'vcov="HC3"'),
        ("command", "--vcov HC3"),
        ("page", "“Standard errors: Robust (HC3)”"),
        ("report", "HC3 standard errors"),
    ],
)
def test_each_interface_words_an_option_its_own_way_also_once_stored(interface, words):
    text = Text("command.error", message=Text("checks.use_hc3"))
    stored = Spoken(**text.stored())
    assert [(each.option, each.value) for each in text.mentions()] == [("vcov", "HC3")]
    with worded_for(interface):
        assert words in text.render()
        assert [stored.render(code) for code in LANGUAGES] == [*map(text.render, LANGUAGES)]


def test_a_name_from_the_data_is_never_taken_for_a_mention():
    assert "{@vcov}" in Text("command.error", message="{@vcov}").render()
