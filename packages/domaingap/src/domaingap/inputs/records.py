"""One rule for every format: each value of the text field, with its group and its image."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

# In order of trust: CLEVR's file names are unique, but its indices restart in each split.
_IMAGE_IDS = ("imageid", "imgid", "imagefilename", "imageindex", "imagename", "imagepath", "image")

MAX_NESTING = 100
MAX_TEXT_LENGTH = 100_000
TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} levels deep"


class Record(NamedTuple):
    """A text, an image or both. `text` is None without the field, and empty without a value."""

    text: str | None
    group: object
    image: object


class Layout(NamedTuple):
    """The keys under which one kind of object holds each part of a record."""

    text: str | None
    groups: tuple[str, ...]
    image: str | None


def canonical(key: str) -> str:
    """A field name without case, spaces or separators: `Image ID` and `imageId` are one."""
    return "".join(filter(str.isalnum, key.casefold())) or key


def any_named(keys: Iterable[str], names: Iterable[str]) -> bool:
    """Whether one of `keys` spells one of `names`."""
    return not {*map(canonical, names)}.isdisjoint(map(canonical, keys))


class Fields:
    """Finds the records in parsed data, and remembers which field names it met."""

    def __init__(self, text: str, group_by: str | None) -> None:
        self.texts = tuple(dict.fromkeys([text, *filter(str.strip, text.split(","))]))
        self.group_by = group_by
        self.seen: dict[str, None] = {}
        self.layout = cache(self._layout)

    def _layout(self, keys: Sequence[str]) -> Layout:
        self.seen.update(dict.fromkeys(keys))
        spelled = {canonical(key): key for key in reversed(keys)}

        def find(name: str) -> str | None:
            return name if name in keys else spelled.get(canonical(name))

        group_names = (self.group_by, *_IMAGE_IDS) if self.group_by else _IMAGE_IDS
        groups = tuple(filter(None, map(find, group_names)))
        return Layout(next(filter(None, map(find, self.texts)), None), groups, find("image"))

    def has_seen(self, *names: str) -> bool:
        return any_named(self.seen, names)

    def records(self, value: Any) -> list[Record]:
        """The records at any depth of `value`, in order. Inner objects inherit the group."""
        found: list[Record] = []
        self._walk([self._by_row(value) if type(value) is dict else value], None, found, 1)
        return found

    def _by_row(self, table: dict[str, Any]) -> Any:
        """Turns a table saved by column, as pandas does by default, into its rows.

        Only a whole document can be one: deeper down, GQA maps word positions to object ids
        under the same name and in the same shape.
        """
        key = self.layout(tuple(table)).text
        texts = table[key] if key else None
        if type(texts) is not dict or not all(map(str.isdigit, texts)):
            return table
        columns = {name: column for name, column in table.items() if type(column) is dict}
        return [table | {name: cells.get(row) for name, cells in columns.items()} for row in texts]

    def _walk(
        self, values: Any, inherited: tuple[str, Any] | None, found: list[Record], depth: int
    ) -> None:
        if depth > MAX_NESTING + 1:
            raise ValueError(TOO_DEEP)
        for node in values:
            if type(node) is list:
                self._walk(node, inherited, found, depth + 1)
            elif type(node) is dict:
                text, groups, image = self.layout(tuple(node))
                group = self._group(node, groups, inherited) if groups else inherited
                if text or image:
                    label = group[1] if group else None
                    found += _own_records(node[text] if text else ..., label, node.get(image))
                self._walk(node.values(), group, found, depth + 1)

    def _group(
        self, node: dict[str, Any], keys: Sequence[str], inherited: tuple[str, Any] | None
    ) -> tuple[str, Any] | None:
        """The (key, value) that groups this object. The user's field outranks any image id."""
        own = next(((key, node[key]) for key in keys if node[key] not in (None, "")), None)
        if own and inherited and self.group_by:
            chosen = canonical(self.group_by)
            if canonical(inherited[0]) == chosen != canonical(own[0]):
                return inherited
        return own or inherited


def _own_records(text: Any, group: Any, image: Any) -> list[Record]:
    if text is ...:
        return [Record(None, group, image)]
    if type(text) is dict:
        return []
    if type(text) is not list:
        return [Record(text if type(text) is str else "", group, image)]

    # Several texts about one image, or a column of a table.
    def cell(column: Any, row: int) -> Any:
        return column[row] if type(column) is list and len(column) == len(text) else column

    return [
        Record(value, cell(group, row), cell(image, row))
        for row, value in enumerate(text)
        if type(value) is str
    ]
