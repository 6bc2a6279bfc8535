import numpy as np
import pytest
from distributed import LocalCluster
from sklearn.datasets import make_circles
from sklearn.utils.estimator_checks import check_estimator

from sw.errors import UserError
from sw.train.estimator import SearchSVC
from sw.train.options import Options
from sw.train.search import search
from sw.train.svm import fit_svm, normalised
from sw.train.swarm import Space
from sw.train.two_level import level_one

X, Y = make_circles(600, noise=0.1, factor=0.4, random_state=0)
TRAIN, TEST = slice(120), slice(120, None)


@pytest.mark.parametrize("method", ["grid", "pso", "two-level"])
def test_a_search_parts_rings_and_its_seed_decides_and_not_its_jobs(method):
    one, two = (search(X[TRAIN], Y[TRAIN], Options(search=method, jobs=n)) for n in (1, 2))
    assert one == two
    assert np.mean(fit_svm(X[TRAIN], Y[TRAIN], one).predict(X[TEST]) == Y[TEST]) > 0.95


def test_the_swarm_starts_with_every_kernel_unless_one_is_named():
    positions = Space().scatter(15, np.random.default_rng(0))
    assert len({Space().setting(p).kernel.name for p in positions}) == 5
    assert {Space("sigmoid").setting(p).kernel.name for p in positions} == {"sigmoid"}


@pytest.mark.filterwarnings("ignore:Solver terminated early")
def test_private_svms_share_out_the_rows_and_keep_few_of_them():
    rows = np.arange(100, 500)
    privates = level_one(normalised(X)[0], Y, rows, Space(), np.random.default_rng(0))
    assert np.array_equal(np.sort(np.concatenate([p.rows for p in privates])), rows)
    for private in privates:
        assert np.isin(private.right, private.rows).all()
        assert 0 < len(private.right) < len(private.rows) / 2


@pytest.mark.slow
def test_a_dask_cluster_does_the_trials_and_finds_the_same():
    with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None) as cluster:
        options = Options(search="two-level", scheduler=cluster.scheduler_address)
        found = search(X[TRAIN], Y[TRAIN], options)
        assert cluster.scheduler.n_tasks > 0
    assert found == search(X[TRAIN], Y[TRAIN], Options(search="two-level"))


def test_an_address_that_is_no_scheduler_is_named():
    with pytest.raises(UserError, match="cannot reach a Dask scheduler"):
        search(X[TRAIN], Y[TRAIN], Options(scheduler="nonsense://"))


@pytest.mark.slow
def test_the_estimator_passes_scikit_learns_own_checks():
    results = check_estimator(SearchSVC("grid"), on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []
