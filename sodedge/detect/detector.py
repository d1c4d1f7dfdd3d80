"""The entry point of the runtime."""

import os
from collections.abc import Generator, Iterable, Mapping
from dataclasses import replace
from typing import Any

from sodedge.detect.engine import Engine, EngineConfig
from sodedge.detect.overlap import ordered_map
from sodedge.detect.processes import engine_for_copies, open_engine
from sodedge.detect.saliency import Edges, Saliency
from sodedge.detect.stream import CAMERA_TIMEOUT_S, Frames, check_many, run_stream
from sodedge.errors import ModelError, SodEdgeError
from sodedge.files import StrPath
from sodedge.images.read import Color, ImageSource, Photo, read_photo
from sodedge.runtime.card import ModelCard


class Detector:
    """Finds the main object of a photo.

    A detector may be shared between threads, pickled, and used in a `with` block.

    Args:
        model: `base`, `nano`, a classical method (`sf`, `mr`, `rbd`), or the path of an `.onnx`,
            `.xml` or `.tflite` file.
        backend: `onnxruntime`, `openvino`, `litert`, or `auto` for the fastest installed one.
        device: `cpu`, `gpu`, `npu`, or a vendor's own name such as `GPU.1`.
        precision: `int8`, `fp16`, `fp32` or `auto`; chooses among a shipped model's files.
        threads: CPU threads; by default, as many as the process may use.
        preset: `u2net`, `cpd` or `student`: how to feed a file that has no model card.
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
        engine = open_engine(self.config)
        if engine.card.timing_only:
            engine.close()
            raise ModelError(
                f"{model} is for timing only: its weights are random. Export it with --weights"
            )
        # A copy may wake in another working directory.
        self._config_of_copies = replace(
            self.config,
            model=os.path.abspath(model) if os.path.splitext(model)[1] else model,
            options=dict(options or {}),
            cache_dir=None if cache_dir is None else os.path.abspath(cache_dir),
        )
        self._identity = os.urandom(8).hex()
        self._engine: Engine | None = engine
        self._opened_in: int | None = os.getpid()
        self._owns_engine, self._closed = True, False

    @classmethod
    def from_config(cls, config: EngineConfig) -> "Detector":
        return cls(**vars(config))

    @property
    def engine(self) -> Engine:
        """An unpickled or forked detector loads its model here, at its first use.

        Failing while being unpickled would hang a `multiprocessing.Pool`.
        """
        if self._opened_in != os.getpid() and not self._closed:
            self._engine = engine_for_copies(self._config_of_copies, self._identity)
            self._owns_engine, self._opened_in = False, os.getpid()
        if self._engine is None:
            raise SodEdgeError("this detector is closed")
        return self._engine

    @property
    def card(self) -> ModelCard:
        return self.engine.card

    @property
    def backend(self) -> str:
        return self.engine.backend

    @property
    def precision(self) -> str:
        """That of the loaded file; `unknown` if it has no model card."""
        return self.card.precision

    @property
    def device(self) -> str:
        """Where the model really runs, in the runtime's own words."""
        return self.engine.placement

    def predict(
        self, image: ImageSource, color: Color = "rgb", *, edges: Edges = "auto"
    ) -> Saliency:
        """Run on a path, encoded bytes, a PIL image or an array whose channels `color` names.

        `edges` says how the map is enlarged: `bilinear`, `guided` by the photo, or `auto`, which is
        guided above half a megapixel.
        """
        return self._predict(read_photo(image, color), edges)

    def predict_many(
        self, images: Iterable[ImageSource], color: Color = "rgb", *, edges: Edges = "auto"
    ) -> Generator[Saliency, None, None]:
        """The results of unrelated photos in their order, decoding some while running others."""
        # Arrays and PIL images are copied at once: the iterable may reuse or close them.
        sources = (
            image if isinstance(image, str | os.PathLike | bytes) else read_photo(image, color)
            for image in check_many(images)
        )

        def predict(source: StrPath | bytes | Photo) -> Saliency:
            return self._predict(source if isinstance(source, Photo) else read_photo(source), edges)

        return ordered_map(predict, sources, 2)

    def stream(
        self,
        frames: Frames,
        color: Color = "rgb",
        *,
        live: bool | None = None,
        smooth: bool = True,
        edges: Edges = "auto",
        timeout: float | None = CAMERA_TIMEOUT_S,
    ) -> Generator[Saliency, None, None]:
        """The results of a video, while the next frames are captured and run on other threads.

        Args:
            frames: An iterable of images, the path of a video file, or a camera's index.
            color: The channels of the iterable's arrays.
            live: Drop the frames that the caller is too slow for. By default, only a camera's.
            smooth: Steady the mask where the picture is still.
            edges: As in `predict`, except that with `smooth`, `auto` is `bilinear`.
            timeout: The seconds without a frame after which a live source counts as lost.
        """
        return run_stream(self.engine, frames, color, live, smooth, edges, timeout)

    def close(self) -> None:
        """Free the model. Results stay valid."""
        self._closed = True
        engine, self._engine = self._engine, None
        if engine is not None and self._owns_engine and self._opened_in == os.getpid():
            engine.close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        unopened = {"config": self._config_of_copies, "_engine": None, "_opened_in": None}
        return vars(self) | unopened

    def _predict(self, photo: Photo, edges: Edges) -> Saliency:
        engine = self.engine
        return Saliency(photo, engine.finish(engine.infer(engine.prepare(photo.visible()))), edges)
