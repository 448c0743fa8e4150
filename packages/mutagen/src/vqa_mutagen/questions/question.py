"""A question, read once for all the mutations."""

from functools import cached_property

from vqa_mutagen.protocol import Skip
from vqa_mutagen.questions.asks import Ask, read_ask
from vqa_mutagen.questions.objects import Vocabulary
from vqa_mutagen.questions.phrases import Clause, polar_verb, read_clause
from vqa_mutagen.questions.tokens import Tag, Tokens


class Question:
    """The words of a question, and what they say about a list of categories."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.tokens = Tokens(text)
        self.vocabulary = vocabulary
        self.mentions = vocabulary.find(self.tokens)

    @cached_property
    def ask(self) -> Ask | None:
        """The count, existence or colour that is asked for, if it is an annotated category's."""
        return self._reading if isinstance(self._reading, Ask) else None

    def required_ask(self) -> Ask:
        """`ask`. Raises `Skip`, with the reason, if there is none."""
        if isinstance(self._reading, str):
            raise Skip(self._reading)
        return self._reading

    @cached_property
    def critical(self) -> frozenset[str]:
        """Every category that the question may depend on, named or implied."""
        return self.vocabulary.touched(self.tokens.text)

    @cached_property
    def clause(self) -> Clause | None:
        """The parts of a single, positive yes/no question, if it is one and they are clear."""
        if self.tokens.tags[0] not in (Tag.AUXILIARY, Tag.PREPOSITION):
            return None
        try:
            return read_clause(self.tokens, polar_verb(self.tokens))
        except Skip:
            return None

    @cached_property
    def _reading(self) -> Ask | str:
        return read_ask(self.tokens, self.mentions)
