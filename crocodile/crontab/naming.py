"""Names for imported jobs, from their commands and comments."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count, pairwise

from crocodile.crontab.shell import simple_commands
from crocodile.crontab.translating import Draft

_PREAMBLES = {"cd", ".", "source", "test", "[", "[[", "sleep", "export", "command", "set", "umask", "if", "pgrep"}
_WRAPPERS = re.compile(
    r"flock|timeout|nice|ionice|nohup|setsid|env|exec|chronic|cronic|sudo|time|run-one|then|run-parts|uv|poetry|pipenv"
    r"|bundle|run|(ba|da|z|k)?sh|(python|php|ruby|perl|node)[0-9.]*|manage\.py|artisan|rake|npm"
)
_NAME_WORDS, _NAME_LENGTH = 3, 40
_FILLERS = {"a", "an", "the", "of", "to", "for", "and", "on", "in", "at", "from", "every", "run", "ansible"}
_SAYS_LITTLE = {"curl", "wget", "find", "echo", "rm", "cat", "date", "printf", "mail", "touch", "ssh"}


def choose_names(drafts: list[Draft], taken: set[str]) -> Iterator[str]:
    """Each gets its plainest name that no other line wants as well, or else a number."""
    choices = [_names_for(draft) for draft in drafts]
    wanted = Counter(name for names in choices for name in set(names))
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    for names in choices:
        name = next((name for name in names if wanted[name] == 1 and name not in taken), names[0])
        while name in taken:
            name = f"{names[0]}_{next(numbers[names[0]])}"
        taken.add(name)
        yield name


def _names_for(draft: Draft) -> list[str]:
    program, arguments = _name_words(draft.settings["command"])
    remark = [word for word in _slug(draft.entry.comment.partition("\n")[0]) if word not in _FILLERS]
    plain = [_as_name(program)]
    longer = [_as_name([*program[:3], word], 4) for word in arguments[:10]]
    described = [_as_name(remark)] if remark else []
    says_little = not program or program[0] in _SAYS_LITTLE
    names = described + longer + plain if says_little else plain + longer + described
    if draft.entry.schedule.startswith("@"):
        names.append(_as_name([*program[:3], *_slug(draft.entry.schedule)], 4))
    return names


def _name_words(command: str) -> tuple[list[str], list[str]]:
    """The words that name the program, and further ones that may tell two uses of it apart."""
    words = next((found for part in simple_commands(command) if (found := _telling_words(part))), [])
    if not words:
        return [], []
    if " " in words[0] and words[0] != command and (inner := _name_words(words[0]))[0]:  # As in sh -c '...'
        return inner
    program, *arguments = words
    subcommand = arguments[:1] if arguments and re.fullmatch(r"[a-z][a-z:_-]+", arguments[0]) else []
    main = [part for word in (program, *subcommand) for part in _slug(_stem(word))]
    # Not all that follows: a password is an argument too.
    more = [word for word in arguments[len(subcommand) :] if re.fullmatch(r"--[a-z-]+|[a-z][a-z_-]+|/[\w./-]+", word)]
    values = {word for option, word in pairwise(arguments) if option.startswith("-") and word[:1] not in "-/"}
    return main, [part for word in more if word not in values for part in _slug(_stem(word)) if part[1:]]


def _telling_words(words: list[str]) -> list[str]:
    """Without variables, wrappers and interpreters, and their options."""
    is_lock = False
    for index, word in enumerate(words):
        program = word.rpartition("/")[2]
        if program in _PREAMBLES:
            break
        if _WRAPPERS.fullmatch(program):
            is_lock = program == "flock"
        elif re.fullmatch(r"-.*|\w+=\S*|[0-9.]+[smhd]?", word) or words[index - 2 : index] == ["sudo", "-u"]:
            continue
        elif is_lock:
            is_lock = False
        else:
            return words[index:]
    return []


def _stem(path: str) -> str:
    return re.sub(r"\.(sh|bash|py|php|rb|pl|js|phar|conf|cfg)$", "", path.rstrip("/").rpartition("/")[2])


def _slug(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.findall(r"[a-z0-9]+", plain.lower())


def _as_name(words: list[str], most: int = _NAME_WORDS) -> str:
    name = "_".join(words[:most])[:_NAME_LENGTH].rstrip("_")
    return name if name[:1].isalpha() else f"cron_{name}".rstrip("_")
