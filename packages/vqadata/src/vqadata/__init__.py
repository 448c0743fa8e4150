"""Every VQA dataset in one record, exact scoring, and changed-prior splits."""

from vqadata.answers import most_common_answer, normalize_answer
from vqadata.files import atomic_write, claim_folder, refuse_overwrite
from vqadata.readers import Samples, load
from vqadata.results import SERVERS, load_results, save_results
from vqadata.sample import Sample, integer_id, soft_scores, with_mutants
from vqadata.samplefile import save, save_all
from vqadata.scoring import compare, score
from vqadata.scoring.generative import extract_answer
from vqadata.scoring.metrics import METRICS
from vqadata.scoring.reports import Comparison, Report
from vqadata.splits import save_splits, split_priors
from vqadata.stats import answer_priors, answer_shift, prior_predictions, summarize
from vqadata.taxonomy import QUESTION_TYPES, answer_type, question_type
from vqadata.vocabulary import build_vocabulary, coverage, shared_vocabulary
from vqadata.writers.huggingface import save_huggingface
from vqadata.writers.official import save_lxmert, save_vqa

__all__ = [
    "METRICS",
    "QUESTION_TYPES",
    "SERVERS",
    "Comparison",
    "Report",
    "Sample",
    "Samples",
    "answer_priors",
    "answer_shift",
    "answer_type",
    "atomic_write",
    "build_vocabulary",
    "claim_folder",
    "compare",
    "coverage",
    "extract_answer",
    "integer_id",
    "load",
    "load_results",
    "most_common_answer",
    "normalize_answer",
    "prior_predictions",
    "question_type",
    "refuse_overwrite",
    "save",
    "save_all",
    "save_huggingface",
    "save_lxmert",
    "save_results",
    "save_splits",
    "save_vqa",
    "score",
    "shared_vocabulary",
    "soft_scores",
    "split_priors",
    "summarize",
    "with_mutants",
]
