import pytest
import torch

from racecar_rl.algorithms.adam import Adam
from racecar_rl.errors import RacecarError


def test_it_takes_the_steps_of_pytorchs_class_also_after_being_saved():
    ours, theirs = (torch.arange(6.0).reshape(2, 3).requires_grad_() for _ in range(2))
    adam, reference = Adam([ours]), torch.optim.Adam([theirs], lr=0.1)
    for _ in range(5):
        adam.descend((ours.T @ ours).sin().sum(), 0.1)
        saved, adam = adam.save(), Adam([ours])
        adam.restore(saved)
        reference.zero_grad()
        (theirs.T @ theirs).sin().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_a_loss_that_is_not_finite_leaves_the_weights_alone():
    x = torch.zeros(2, requires_grad=True)
    with pytest.raises(RacecarError, match="diverged"):
        Adam([x]).descend((1 / x).sum(), 0.1)
    assert x.tolist() == [0, 0]
