import re
from pathlib import Path

from betahat import web
from betahat.messages import catalogue


def test_the_page_has_the_words_that_it_asks_for_and_no_others():
    scripts = "".join(
        path.read_text(encoding="utf-8") for path in Path(web.__file__).parent.rglob("*.js")
    )
    keys = set(catalogue("en", "page"))
    assert set(re.findall(r'\bt\("(\w+)"', scripts)) <= keys
    prefixes = re.findall(r"`(\w+_)\$\{", scripts)
    prefixes += [f"{prefix}_" for prefix in re.findall(r'worded\("(\w+)"', scripts)]
    built = tuple(prefixes), tuple(re.findall(r"\}(_\w+)`", scripts))
    unused = {k for k in keys if not (k.startswith(built[0]) or k.endswith(built[1]))}
    assert {key for key in unused if not re.search(rf'["\.]{key}\b', scripts)} == set()
