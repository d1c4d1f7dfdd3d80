import numpy as np
import pytest

from sodedge.classical.background_detection import boundary_connectivity
from sodedge.classical.graph import build_graph
from sodedge.images.read import read_photo
from sodedge.images.resize import resize
from sodedge.images.samples import sample_paths


@pytest.mark.parametrize("path", sample_paths(), ids=lambda path: path.stem)
def test_graph_describes_its_superpixels(path):
    graph = build_graph(resize(read_photo(path).rgb, (120, 90)))
    count = len(graph.colours)
    assert 200 < count < 400
    assert np.unique(graph.labels).tolist() == list(range(count))
    for label in range(0, count, 17):
        inside = graph.labels == label
        y, x = np.nonzero(inside)
        assert graph.colours[label] == pytest.approx(graph.lab[inside].mean(axis=0), abs=1e-3)
        assert graph.centres[label] == pytest.approx(
            [(x + 0.5).mean() / 120, (y + 0.5).mean() / 90]
        )
        edges = [y.min() == 0, y.max() == 89, x.min() == 0, x.max() == 119]
        assert graph.sides[:, label].tolist() == edges
        padded = np.pad(inside, 1)
        around = padded[2:, 1:-1] | padded[:-2, 1:-1] | padded[1:-1, 2:] | padded[1:-1, :-2]
        touching = set(graph.labels[around & ~inside])
        assert set(np.flatnonzero(graph.adjacent[label])) == touching
        further = set(np.flatnonzero(graph.adjacent[list(touching)].any(axis=0)))
        assert set(np.flatnonzero(graph.within_two_steps()[label])) == (touching | further) - {
            label
        }


def test_boundary_connectivity_of_plain_regions():
    """A region's border superpixels over the root of all its superpixels."""
    photo = np.zeros((140, 140, 3), np.uint8)
    photo[40:100, 40:100] = 255
    graph = build_graph(photo)
    ground = graph.colours[:, 0] < 50
    connectivity = boundary_connectivity(graph)
    assert connectivity[ground] == pytest.approx(graph.on_border.sum() / np.sqrt(ground.sum()))
    assert connectivity[~ground].max() < 1e-6
