import pandas as pd
import pytest

from texture_core.errors import UsageError
from texture_core.inputs.labels.folders import folder_labels


def read(files):
    """The labels and the splits of these files, with a dash for none."""
    table = folder_labels(pd.Series(files, dtype="str")).table.fillna("-")
    assert set(table.group) <= {"-"}
    return " ".join(table.label), " ".join(table.split)


@pytest.mark.parametrize(
    ("files", "labels", "splits"),
    [
        ("cat/1 cat/p7/2 dog/3 4", "cat cat dog -", "- - - -"),
        ("set/v2/cat/1 set/v2/dog/2 3", "cat dog -", "- - -"),
        (
            "Train/cat/1 val/dog/p/2 test/cat/3 test/4 new/x/5",
            "cat dog cat - -",
            "train train test test -",
        ),
        ("train/cat/1 val/dog/2", "cat dog", "train test"),
        ("train/cat/1 train/dog/2 test/3", "cat dog -", "train train test"),
        ("cat/train/1 dog/test/2", "cat dog", "train test"),
        ("train/red/1 car/red/2", "train car", "- -"),
        ("cat/1 cat/2", "cat cat", "- -"),
        ("", "", ""),
        ("train/cat/1 train/dog/2 incoming/3", "cat dog -", "train train -"),
        ("training_set/a/1 training_set/b/2 new/x/3", "a b -", "train train -"),
        (
            "seg_train/seg_train/a/1 seg_test/seg_test/b/2 seg_pred/seg_pred/3",
            "a b -",
            "train test -",
        ),
        (
            "train/train/1 train/car/2 test/train/3 test/car/4",
            "train car train car",
            "train train test test",
        ),
        ("train/train/a/1 train/val/b/2 test/b/3", "a b b", "train train test"),
        ("test/train/a/1 test/test/b/2", "a b", "train test"),
        ("test/a/1 val/b/2", "a b", "- -"),
        ("fold1/train/a/1 fold1/test/b/2", "a b", "train test"),
        ("fold1/train/a/1 fold1/test/b/2 fold2/train/b/2 fold2/test/a/1", "a b b a", "- - - -"),
        ("fold1/a/1 fold2/b/2 test/a/3", "a b a", "train train test"),
        ("fold1/a/1 fold2/a/2 fold2/b/3 incoming/4", "a a b -", "- - - -"),
        ("train/fold1/a/1 train/fold2/b/2 test/a/3", "a b a", "train train test"),
        ("part1/train/1 part2/train/2 part2/test/3", "part1 part2 part2", "train train test"),
        ("a/fold1/1 a/fold2/2 b/fold1/3", "a a b", "- - -"),
        ("a/training_set/1 b/test_set/2", "a b", "train test"),
    ],
)
def test_folder_layouts(files, labels, splits):
    assert read(files.split()) == (labels, splits)


def test_folders_that_differ_only_in_case():
    with pytest.raises(UsageError, match="'Cat' and 'cat'"):
        folder_labels(pd.Series(["train/Cat/1", "test/cat/2"]))


@pytest.mark.parametrize("wrapper", ["", "export/v2/"])
@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("Training", "Testing"),
        ("Training Data", "Validation Data"),
        ("train_images", "test_images"),
        ("trainset", "testset"),
        ("TrainImages", "ValImages"),
        ("train2017", "val2017"),
        ("1-train", "2-holdout"),
        ("trainval", "test"),
        ("ISIC_2019_Training_Input", "ISIC_2019_Test_Input"),
        ("augmented_train", "final_test"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/images", "test"),
        ("train/scans", "dev/scans"),
    ],
)
def test_splits_under_other_names(wrapper, train, test):
    files = [f"{wrapper}{split}/{label}/1" for split in (train, test) for label in "ab"]
    assert read(files) == ("a b a b", "train train test test")


@pytest.mark.parametrize(
    "name",
    [
        "fold_{}",
        "Fold{}",
        "cv-{}",
        "split {}",
        "kfold{}",
        "{}_fold",
        "ct_fold_{}",
        "part{}",
        "fold{}/fold{}",
    ],
)
def test_folds_are_not_classes(name):
    files = [f"{name.format(k, k)}/{label}/1" for k in range(2) for label in "ab"]
    assert read(files) == ("a b a b", "- - - -")


@pytest.mark.parametrize("inside", ["1", "patient7/1"])
@pytest.mark.parametrize(
    "classes",
    [
        "train car boat",
        "test control",
        "valid invalid",
        "fold blur bubble",
        "tissue_fold no_fold",
        "testis valve trainer",
        "bullet_train freight_train",
        "test_positive test_negative",
        "grade_1 grade_2",
        "0 1",
        "batch_1 batch_2",
    ],
)
def test_classes_that_only_look_like_splits(classes, inside):
    labels, splits = read([f"{name}/{inside}" for name in classes.split()])
    assert (labels, set(splits.split())) == (classes, {"-"})


def test_scenes_are_not_a_training_set_and_a_test_set():
    assert read(["train_station/1", "test_tube/2"]) == ("train_station test_tube", "- -")


@pytest.mark.parametrize(
    "folders", ["train test", "fold_0 fold_1", "train_cats train_dogs test_cats test_dogs"]
)
def test_splits_without_classes_are_refused(folders):
    with pytest.raises(UsageError, match="are splits or folds"):
        read([f"{name}/1" for name in folders.split()])
