"""The entry point of the runtime."""

from collections.abc import Mapping
from typing import Any

from sodedge.detect.engine import EngineConfig
from sodedge.detect.saliency import Saliency
from sodedge.errors import ModelError
from sodedge.files import StrPath
from sodedge.images.read import Color, ImageSource, read_photo


class Detector:
    """Finds the main object of a photo.

    Args:
        model: `base`, `nano`, a classical method (`sf`, `mr`, `rbd`), or the path of an `.onnx`,
            `.xml` or `.tflite` file.
        backend: `onnxruntime`, `openvino`, `litert`, or `auto` for the fastest installed one.
        device: `cpu`, `gpu`, `npu`, or a vendor's own name such as `GPU.1`.
        precision: `int8`, `fp16`, `fp32` or `auto`; chooses among a shipped model's files.
        threads: CPU threads; by default, as many as the process may use.
        preset: `u2net` or `cpd`: how to feed a file that has no model card.
        options: Passed to the provider, plugin or delegate.
        cache_dir: Where an accelerator's compiled engines are kept.
    """

    def __init__(
        self,
        model: StrPath = "base",
        backend: str = "auto",
        device: str = "cpu",
        precision: str = "auto",
        threads: int | None = None,
        preset: str | None = None,
        options: Mapping[str, Any] | None = None,
        cache_dir: StrPath | None = None,
    ) -> None:
        self.config = EngineConfig(
            model, backend, device, precision, threads, preset, options, cache_dir
        )
        self.engine = self.config.open()
        if self.engine.card.timing_only:
            raise ModelError(
                f"{model} is for timing only: its weights are random. Export it with --weights"
            )

    def predict(self, image: ImageSource, color: Color = "rgb") -> Saliency:
        """Run on a path, encoded bytes, a PIL image or an array whose channels `color` names."""
        photo, engine = read_photo(image, color), self.engine
        return Saliency(photo, engine.finish(engine.infer(engine.prepare(photo.visible()))))
