"""From a recipe to trained weights."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from sodedge.errors import SodEdgeError
from sodedge.files import StrPath
from sodedge.models.checkpoint import read_checkpoint
from sodedge.models.recipes import read_recipe
from sodedge.models.registry import load_model, model_spec
from sodedge.models.student import Student
from sodedge.train.corpus import load_corpus
from sodedge.train.depthwise import speed_up_depthwise
from sodedge.train.hardware import Hardware, claim_hardware
from sodedge.train.loop import Trainer
from sodedge.train.recipe import Recipe
from sodedge.train.scenes import SceneMaker
from sodedge.train.state import saved_state
from sodedge.train.tasks import PixelTask, Task, TeacherTask
from sodedge.train.teaching import encoder_tokens, teacher_outputs

TEACHER_BACKBONE = "vit_small_patch14_dinov2.lvd142m"


def train(recipe_path: StrPath) -> Path:
    """Run or resume a recipe, and return the path of its best weights."""
    recipe = read_recipe(recipe_path, Recipe)
    _check(recipe)
    data = recipe.data
    with claim_hardware() as hardware:
        corpus = load_corpus(
            data.labelled,
            data.unlabelled,
            exclude=data.exclude,
            validation=data.validation,
            side=data.side,
            cache=recipe.cache,
        )
        taught = teacher_outputs(corpus, recipe.teacher, hardware) if recipe.teacher else {}
        share = recipe.teacher.map_share if recipe.teacher else 0
        scenes = SceneMaker(corpus, recipe.scenes, taught.get("maps"), share)
        torch.manual_seed(recipe.seed)
        if recipe.model == "teacher":
            task, design = _teacher_task(recipe, scenes, hardware)
        else:
            task, design = _pixel_task(recipe, scenes, taught.get("features"))
        if hardware.device.type == "cpu":
            speed_up_depthwise(task)
        settings = {"model": recipe.model, "size": recipe.schedule.sizes[-1], **design}
        Trainer(recipe, task, scenes, hardware, settings).run()
    return recipe.output / "weights.safetensors"


def _check(recipe: Recipe) -> None:
    """Refuse what cannot work before hours go into caches."""
    if not recipe.data.labelled and not recipe.data.unlabelled:
        raise SodEdgeError("the recipe names no photos: set data.labelled or data.unlabelled")
    if recipe.data.unlabelled and recipe.teacher is None:
        raise SodEdgeError("data.unlabelled needs a [teacher] to label it")
    if recipe.model != "teacher":
        model_spec(recipe.model)
    elif recipe.teacher is not None:
        raise SodEdgeError("a teacher learns from labelled pairs alone: remove the [teacher] table")


def _teacher_task(
    recipe: Recipe, scenes: SceneMaker, hardware: Hardware
) -> tuple[Task, dict[str, Any]]:
    backbone, size = recipe.network.backbone or TEACHER_BACKBONE, recipe.network.encoder_size
    tokens = encoder_tokens(scenes.corpus, backbone, size, hardware)
    torch.manual_seed(recipe.seed)  # Building the encoder draws numbers, but only on a cold cache.
    task = TeacherTask(scenes, tokens)
    if recipe.network.start_from is not None:
        read_checkpoint(recipe.network.start_from).load_into(task.network, "the teacher")
    return task, {"backbone": backbone, "encoder_size": size}


def _pixel_task(recipe: Recipe, scenes: SceneMaker, features: Any) -> tuple[Task, dict[str, Any]]:
    design = recipe.network
    if design.start_from is None:
        changes = design.model_dump(include={"backbone", "widths"}, exclude_none=True)
        network = model_spec(recipe.model).build(design.pretrained, changes)
    elif design.start_from == "shipped" and recipe.checkpoint.exists():
        # The run goes on with the design that it began with, whichever is shipped now.
        with saved_state(recipe.checkpoint) as state:
            network = model_spec(recipe.model).build(False, state["identity"]["design"])
    else:
        weights = None if design.start_from == "shipped" else design.start_from
        network = load_model(recipe.model, weights).network
    if isinstance(network, Student) and design.contexts is not None:
        network.deepen(design.contexts)
    weight = recipe.teacher.feature_weight if recipe.teacher else 0
    task = PixelTask(network, scenes, features, weight)
    return task, {"design": asdict(network.design)} if isinstance(network, Student) else {}
