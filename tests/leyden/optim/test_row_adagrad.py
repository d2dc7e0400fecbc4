import pytest
import torch
import torch.nn.functional as F

from leyden.optim.row_adagrad import RowAdagrad


@pytest.mark.parametrize("sparse", [False, True])
def test_each_row_is_scaled_by_its_own_mean_squared_gradients(sparse):
    torch.manual_seed(0)
    table = torch.randn(5, 3, requires_grad=True)
    expected, sums, optimizer = table.detach().clone(), [0.0] * 5, RowAdagrad([table], lr=0.3)
    for rows in ([0, 2, 2], [2, 3], [0]):
        gradients = torch.randn(len(rows), 3)
        optimizer.zero_grad()
        F.embedding(torch.tensor(rows), table, sparse=sparse).backward(gradients)
        optimizer.step()
        for row in set(rows):
            gradient = gradients[torch.tensor(rows) == row].sum(0)
            sums[row] += gradient.square().mean()
            expected[row] -= 0.3 * gradient / sums[row].sqrt()
    torch.testing.assert_close(table.detach(), expected)
    assert optimizer.state[table]["sum"].numel() == 5


def test_on_a_vector_it_is_plain_adagrad():
    ours, theirs = (torch.tensor([1.0, -2.0], requires_grad=True) for _ in range(2))
    for weights, kind in ((ours, RowAdagrad), (theirs, torch.optim.Adagrad)):
        optimizer = kind([weights], lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            weights.pow(4).sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
