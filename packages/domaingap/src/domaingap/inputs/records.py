"""One rule for every format: each value of the text field, with its group and its image."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

# In order of trust: CLEVR's file names are unique, but its indices restart in each split.
_IMAGE_IDS = ("imageid", "imgid", "imagefilename", "imageindex", "imagename", "imagepath", "image")
_CONTAINERS = (dict, list)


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


class Fields:
    """Finds the records in parsed data, and remembers which field names it met."""

    def __init__(self, text: str, group_by: str | None) -> None:
        self.text = text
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
        return Layout(find(self.text), groups, find("image"))

    def has_seen(self, name: str) -> bool:
        return canonical(name) in map(canonical, self.seen)

    def records(self, value: Any) -> list[Record]:
        """The records at any depth of `value`, in order. Inner objects inherit the group."""
        found: list[Record] = []
        self._walk([value], None, found)
        return found

    def _walk(self, values: Any, inherited: tuple[str, Any] | None, found: list[Record]) -> None:
        for node in values:
            if type(node) is list:
                self._walk(node, inherited, found)
            elif type(node) is dict:
                text, groups, image = self.layout(tuple(node))
                group = self._group(node, groups, inherited) if groups else inherited
                if text or image:
                    label = group[1] if group else None
                    found += _own_records(node[text] if text else ..., label, node.get(image))
                self._walk(node.values(), group, found)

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
        return [Record(None, None, image)]
    if type(text) not in _CONTAINERS:
        return [Record(text if type(text) is str else "", group, image)]
    # A list of texts about one image, or a table saved by column, as pandas does by default.
    if type(text) is dict and not all(key.isdigit() for key in text):
        return []
    rows = text.items() if type(text) is dict else enumerate(text)

    def cell(column: Any, row: Any) -> Any:
        aligned = type(column) is type(text) and len(column) == len(text)
        return (column.get(row) if type(column) is dict else column[row]) if aligned else column

    return [
        Record(value, cell(group, row), cell(image, row))
        for row, value in rows
        if type(value) is str
    ]
