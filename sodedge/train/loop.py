"""The training loop: schedule, averaging, validation and checkpoints."""

import logging
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from py_sod_metrics import MAE, Smeasure
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from sodedge.errors import SodEdgeError
from sodedge.images.resize import resize
from sodedge.models.checkpoint import write_weights
from sodedge.progress import track
from sodedge.train.fake_quantization import simulate_int8
from sodedge.train.hardware import Hardware
from sodedge.train.history import Entry, write_history
from sodedge.train.recipe import Recipe
from sodedge.train.scenes import SceneMaker
from sodedge.train.state import saved_state, write_state
from sodedge.train.tasks import Batch, Task

log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 120
_LOG_STEPS = 100
_AVERAGE_STEPS = 4
_WARM_UP = 0.03


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    progress: float = 0.0
    """From 0 to 1, by epochs or by the time budget, whichever runs out first."""
    seconds: float = 0.0
    best: float = -math.inf
    history: list[Entry] = field(default_factory=list)


class _Batches(Dataset[Batch]):
    """A batch depends only on the seed, step, size and rank, so a resumed run sees the same."""

    def __init__(self, trainer: "Trainer") -> None:
        self.task: Task = trainer.task
        self.rows = trainer.scenes.corpus.training
        self.seed, self.count = trainer.recipe.seed, trainer.recipe.schedule.batch
        self.hardware = trainer.hardware

    def __getitem__(self, key: tuple[int, int]) -> Batch:
        step, size = key
        first = (step * self.hardware.processes + self.hardware.rank) * self.count
        epoch, start = divmod(first, len(self.rows))
        order = np.random.default_rng([self.seed, 0, epoch]).permutation(self.rows)
        indices = order.take(range(start, start + self.count), mode="wrap")
        return self.task.batch(indices, size, np.random.default_rng([self.seed, 1, first]))


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        task: Task,
        scenes: SceneMaker,
        hardware: Hardware,
        settings: Mapping[str, Any],
    ) -> None:
        """`settings` describe the network, and are stored with its weights."""
        self.recipe, self.scenes, self.hardware, self.settings = recipe, scenes, hardware, settings
        self.task = task.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._freeze()
        self.average = deepcopy(task.network).eval()
        self.optimizer = torch.optim.AdamW(self._parameter_groups(), betas=(0.9, 0.99), fused=True)
        self.position = Position()
        self.epoch_steps = len(scenes.corpus.training) / recipe.schedule.batch / hardware.processes
        if recipe.checkpoint.exists():
            self._resume()

    def run(self) -> None:
        schedule, position, device = self.recipe.schedule, self.position, self.hardware.device
        model = DistributedDataParallel(self.task) if self.hardware.processes > 1 else self.task
        workers = min(os.cpu_count() or 1, 12) if device.type == "cuda" else 0
        loader = DataLoader(_Batches(self), None, sampler=self._keys(), num_workers=workers)
        percents = track(range(100), f"Training {self.recipe.model}")
        shown, losses = 0, []
        clock = saved = time.monotonic()
        for batch in loader:
            losses.append(self._step(model, self._to_device(batch)))
            before, now = position.progress, time.monotonic()
            self._advance(now - clock)
            clock = now
            finished = position.progress >= 1
            if self.hardware.rank == 0:
                while shown <= 100 * position.progress:
                    shown += 1
                    next(percents, None)
                due = int(position.progress * schedule.validations) > int(
                    before * schedule.validations
                )
                if due or position.step % _LOG_STEPS == 0:
                    self._record(
                        {"loss": float(np.mean(losses))} | (self._validate() if due else {})
                    )
                    losses.clear()
                if due or now - saved > _CHECKPOINT_SECONDS:
                    self._save()
                    saved = now
            if finished:
                break

    def _keys(self) -> Iterator[tuple[int, int]]:
        sizes, step = self.recipe.schedule.sizes, self.position.step
        while self.position.progress < 1:
            yield step, sizes[int(self.position.progress * len(sizes))]
            step += 1

    def _to_device(self, batch: Batch) -> Batch:
        return {name: values.to(self.hardware.device) for name, values in batch.items()}

    def _freeze(self) -> None:
        """Enter training mode, but for frozen layers and, when simulating INT8, batch norm."""
        self.task.train()
        for name in self.recipe.network.freeze:
            try:
                self.task.network.get_submodule(name).eval().requires_grad_(False)
            except AttributeError as error:
                raise SodEdgeError(f"network.freeze: there is no layer {name!r}") from error
        for module in self.task.modules():
            if self.recipe.schedule.quantization_aware and isinstance(module, nn.BatchNorm2d):
                module.eval()

    def _parameter_groups(self) -> list[dict[str, Any]]:
        """Backbone kernels move in proportion to their size, which varies tenfold among models."""
        schedule, groups = self.recipe.schedule, []
        for name, parameter in self.task.named_parameters():
            if not parameter.requires_grad:
                continue
            is_kernel, rate = parameter.ndim > 1, schedule.rate
            if name.startswith("network.backbone."):
                scale = float(parameter.detach().square().mean().sqrt()) if is_kernel else 0.25
                rate = schedule.backbone_rate * scale
            groups.append({"params": [parameter], "peak": rate, "weight_decay": 0.03 * is_kernel})
        return groups

    def _numerics(self, network: nn.Module) -> AbstractContextManager[Any]:
        aware = self.recipe.schedule.quantization_aware
        return simulate_int8(network) if aware else self.hardware.autocast()

    def _step(self, model: nn.Module, batch: Batch) -> float:
        progress, step = self.position.progress, self.position.step
        torch.manual_seed(self.recipe.seed + step)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * min(0.05 + progress / _WARM_UP, 1.01 - progress)
        with self._numerics(self.task.network):
            loss = model(batch)
        if not loss.isfinite():
            raise SodEdgeError(f"the loss diverged at step {step}: lower schedule.rate")
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.task.parameters(), 3.0, foreach=True)
        self.optimizer.step()
        if step % _AVERAGE_STEPS == 0:
            # The average spans about the last 3% of the steps so far.
            share = min(_AVERAGE_STEPS / (0.03 * step + 1), 1.0)
            current = self.task.network.state_dict()
            for name, value in self.average.state_dict().items():
                if value.is_floating_point():
                    value.lerp_(current[name], share)
        return float(loss.detach())

    def _advance(self, seconds: float) -> None:
        """Spread what is left of the schedule over the steps or the time left, if that is less."""
        schedule, position = self.recipe.schedule, self.position
        share = 1 / max(math.ceil(schedule.epochs * self.epoch_steps) - position.step, 1)
        if schedule.minutes is not None:
            share = max(share, seconds / max(60 * schedule.minutes - position.seconds, seconds))
        position.progress = self.hardware.agree(1 - (1 - position.progress) * (1 - share))
        position.step += 1
        position.seconds += seconds

    @torch.no_grad()
    def _validate(self) -> Entry:
        """Score the averaged weights, and keep them if they are the best so far."""
        structure, error, rows = Smeasure(), MAE(), self.scenes.corpus.validation
        with self._numerics(self.average):
            for indices in np.array_split(rows, math.ceil(len(rows) / 16)):
                batch = self._to_device(self.task.batch(indices, self.settings["size"], None))
                maps = self.task.logits(self.average, batch)[:, 0].float().sigmoid().cpu().numpy()
                for index, probability in zip(indices, maps, strict=True):
                    truth = self.scenes.target(index, 0) >= 128
                    for metric in (structure, error):
                        metric.step(resize(probability, truth.shape), truth, normalize=False)
        scores = {
            "s_measure": float(structure.get_results()["sm"]),
            "mae": float(error.get_results()["mae"]),
        }
        if scores["s_measure"] - scores["mae"] > self.position.best:
            self.position.best = scores["s_measure"] - scores["mae"]
            settings = {**self.settings, "validation": scores}
            write_weights(self.recipe.output / "weights.safetensors", self.average, settings)
        return scores

    def _record(self, values: Entry) -> None:
        position = self.position
        entry = {
            "step": position.step,
            "epoch": position.step / self.epoch_steps,
            "minutes": position.seconds / 60,
            "progress": position.progress,
            **values,
        }
        position.history.append(entry)
        log.info(", ".join(f"{name} {round(value, 4):g}" for name, value in entry.items()))

    def _identity(self) -> dict[str, Any]:
        """What a resumed run must share with its checkpoint. Its length and paths may change."""
        return {"seed": self.recipe.seed, "data": self.scenes.corpus.folder.name, **self.settings}

    def _parts(self) -> dict[str, Any]:
        return {"task": self.task, "average": self.average, "optimizer": self.optimizer}

    def _save(self) -> None:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        state |= {"identity": self._identity(), "position": asdict(self.position)}
        write_state(self.recipe.checkpoint, state)
        write_history(self.recipe.output, self.position.history)

    def _resume(self) -> None:
        with saved_state(self.recipe.checkpoint) as state:
            changed = [k for k, v in self._identity().items() if state["identity"].get(k) != v]
            if changed:
                raise ValueError(f"it was trained with another {' and '.join(changed)}")
            for name, part in self._parts().items():
                part.load_state_dict(state[name])
        self.position = Position(**state["position"])
        log.info(
            "resuming at step %d, %.0f%% done", self.position.step, 100 * self.position.progress
        )
