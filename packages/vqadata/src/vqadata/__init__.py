"""Every VQA dataset in one record, exact scoring, and changed-prior splits."""

from vqadata.answers import most_common_answer, normalize_answer
from vqadata.files import atomic_write, refuse_overwrite
from vqadata.sample import Sample, integer_id, soft_scores
from vqadata.samplefile import load, save
from vqadata.taxonomy import QUESTION_TYPES, answer_type, question_type

__all__ = [
    "QUESTION_TYPES",
    "Sample",
    "answer_type",
    "atomic_write",
    "integer_id",
    "load",
    "most_common_answer",
    "normalize_answer",
    "question_type",
    "refuse_overwrite",
    "save",
    "soft_scores",
]
