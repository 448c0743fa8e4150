"""Small changes to VQA images and questions, with answers that can be trusted."""

from vqa_mutagen.dataset import mutate_dataset
from vqa_mutagen.engine import Mutant
from vqa_mutagen.exports import export
from vqa_mutagen.images.instances import ImageInstances, Instance, Instances
from vqa_mutagen.kinds import KINDS
from vqa_mutagen.memory import mutate
from vqa_mutagen.paraphrasing.guard import check_paraphrase
from vqa_mutagen.paraphrasing.shift import Rewording, paraphrase, paraphrase_dataset, reword
from vqa_mutagen.paraphrasing.training import train_paraphraser
from vqa_mutagen.protocol import Case, Edit, EditedImage, Mutation, Scene, Skip
from vqa_mutagen.styles.restyler import STYLES, Restyler, restyle_dataset
from vqa_mutagen.styles.training import train_decoder
from vqa_mutagen.summary import ShiftSummary, Summary

__all__ = [
    "KINDS",
    "STYLES",
    "Case",
    "Edit",
    "EditedImage",
    "ImageInstances",
    "Instance",
    "Instances",
    "Mutant",
    "Mutation",
    "Restyler",
    "Rewording",
    "Scene",
    "ShiftSummary",
    "Skip",
    "Summary",
    "check_paraphrase",
    "export",
    "mutate",
    "mutate_dataset",
    "paraphrase",
    "paraphrase_dataset",
    "restyle_dataset",
    "reword",
    "train_decoder",
    "train_paraphraser",
]
