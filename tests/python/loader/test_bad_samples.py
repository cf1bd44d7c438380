import pickle

import pytest
import torch

import minimal_dataset as md
from support.loading import column, epoch_of, jpeg, open_cropped, write_folder

BAD = {5: b"<html>", 6: b"", 21: jpeg(0)[:-40]}


@pytest.fixture
def spoiled(tmp_path):
    root = write_folder(tmp_path / "data", 30)
    for index, data in BAD.items():
        (root / f"class{index // 10}/{index:04}.jpg").write_bytes(data)
    return root


def test_a_bad_sample_raises_when_its_batch_is_due_and_the_pass_can_go_on(spoiled):
    loader = md.DataLoader(open_cropped(spoiled), 4, num_workers=4)
    batches = iter(loader)
    assert next(batches)[1].tolist() == [0, 1, 2, 3]
    with pytest.raises(md.SampleError, match=r"class0/0005\.jpg") as caught:
        next(batches)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.index, error.key) == (5, "class0/0005.jpg")
    assert error.file == str(spoiled / "class0/0005.jpg")
    assert error.cause in str(error)
    assert loader.state_dict()["taken"] == 4
    assert next(batches)[1].tolist() == [8, 9, 10, 11]
    assert loader.state_dict()["taken"] == 12


def test_a_replacement_is_a_good_sample_with_its_own_label(spoiled):
    dataset = md.open(spoiled, fields=("image", "label", "__index__", "__valid__"))
    runs = []
    for workers in (0, 3):
        loader = md.DataLoader(dataset, 4, num_workers=workers, on_error="replace", seed=0)
        with pytest.warns(md.DataWarning, match=r"0005\.jpg.*replaced") as warnings:
            batches = list(loader)
        assert len(warnings) == 1
        assert [bad["index"] for bad in loader.metrics.summary()["bad_samples"]] == list(BAD)
        runs.append(column(batches, 2))
    assert runs[0] == runs[1]
    assert column(batches, 3) == [index not in BAD for index in range(30)]
    assert column(batches, 1) == [index // 10 for index in runs[0]]
    images = torch.cat([batch[0] for batch in batches])
    assert all(torch.equal(image, dataset[i][0]) for image, i in zip(images, runs[0], strict=True))


@pytest.mark.filterwarnings("ignore::minimal_dataset.DataWarning")
class TestReplacing:
    def test_max_errors_counts_within_a_pass(self, spoiled):
        dataset = open_cropped(spoiled)
        loader = md.DataLoader(dataset, 4, on_error="replace", max_errors=3)
        assert [len(list(loader)) for _ in range(2)] == [8, 8]
        with pytest.raises(md.SampleError, match=r"max_errors=2.*0021\.jpg"):
            list(md.DataLoader(dataset, 4, on_error="replace", max_errors=2))

    def test_no_rank_changes_its_step_count(self, spoiled):
        for rank in range(4):
            options = {"seed": 0, "rank": rank, "world_size": 4, "on_error": "replace"}
            loader = md.DataLoader(open_cropped(spoiled), 3, shuffle=True, **options)
            assert [len(batch[0]) for batch in loader] == [3, 3, 2]

    def test_a_replacement_never_comes_from_outside_a_subset_or_a_sampler(self, spoiled):
        dataset, chosen = open_cropped(spoiled), [5, 6, 7, 21]
        subset = torch.utils.data.Subset(dataset, chosen)
        assert column(md.DataLoader(subset, 2, on_error="replace"), 1) == [7] * 4
        assert column(md.DataLoader(dataset, 2, sampler=chosen, on_error="replace"), 1) == [7] * 4

    def test_with_no_good_sample_it_raises(self, spoiled):
        subset = torch.utils.data.Subset(open_cropped(spoiled), list(BAD))
        with pytest.raises(md.SampleError, match=r"0005\.jpg"):
            list(md.DataLoader(subset, 2, on_error="replace"))

    def test_a_resumed_run_gets_the_same_replacements(self, spoiled):
        def make():
            return md.DataLoader(open_cropped(spoiled), 4, True, seed=3, on_error="replace")

        stopped, resumed = make(), make()
        next(iter(stopped))
        resumed.load_state_dict(stopped.state_dict())
        assert epoch_of(resumed) == epoch_of(make())[1:]

    @pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"thread_safe": True}])
    def test_a_python_datasets_failures_are_replaced_too(self, options):
        loader = md.DataLoader(Reciprocals(), 4, on_error="replace", seed=0, **options)
        values = torch.cat(list(loader)).tolist()
        assert values[1:] == [1 / i for i in range(1, 10)]
        assert values[0] in values[1:]
        (bad,) = loader.metrics.summary()["bad_samples"]
        assert (bad["index"], bad["cause"]) == (0, "ZeroDivisionError: division by zero")


class Reciprocals:
    def __len__(self):
        return 10

    def __getitem__(self, index):
        return 1 / index


@pytest.mark.parametrize("collate_fn", [None, torch.utils.data.default_collate, lambda s: s])
@pytest.mark.parametrize("on_error", ["raise", "replace"])
def test_failing_storage_is_never_skipped_and_can_be_tried_again(tmp_path, on_error, collate_fn):
    path = write_folder(tmp_path / "mounted", 40)
    dataset = md.open(path, fields=("image", "__index__"))
    loader = md.DataLoader(dataset, 8, on_error=on_error, collate_fn=collate_fn)
    away = path.rename(tmp_path / "away")
    batches = iter(loader)
    for _ in range(2):
        with pytest.raises(md.StorageError, match="mounted"):
            next(batches)
    assert loader.state_dict()["taken"] == 0
    away.rename(path)
    delivered = 0
    for _ in range(10):  # a try that began before the repair may still fail
        try:
            delivered += next(batches, None) is not None
        except md.StorageError:
            continue
    assert delivered == 5
