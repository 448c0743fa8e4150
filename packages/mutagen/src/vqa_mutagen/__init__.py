"""Small changes to VQA images and questions, with answers that can be trusted."""

from vqa_mutagen.dataset import mutate_dataset
from vqa_mutagen.engine import Mutant
from vqa_mutagen.exports import export
from vqa_mutagen.images.instances import ImageInstances, Instance, Instances
from vqa_mutagen.kinds import KINDS
from vqa_mutagen.memory import mutate
from vqa_mutagen.protocol import Case, Edit, EditedImage, Mutation, Scene, Skip
from vqa_mutagen.summary import ShiftSummary, Summary

__all__ = [
    "KINDS",
    "Case",
    "Edit",
    "EditedImage",
    "ImageInstances",
    "Instance",
    "Instances",
    "Mutant",
    "Mutation",
    "Scene",
    "ShiftSummary",
    "Skip",
    "Summary",
    "export",
    "mutate",
    "mutate_dataset",
]
