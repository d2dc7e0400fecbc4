import pytest
import torch
import torch.nn.functional as F

from leyden.nn.attention import attend


@pytest.mark.parametrize("scale", [None, 1.0])
def test_a_single_query_is_attended_as_by_torchs_kernel(scale):
    torch.manual_seed(0)
    queries, (keys, values) = torch.randn(3, 2, 1, 8), torch.randn(2, 3, 2, 5, 8)
    mask = (torch.arange(5) < torch.tensor([[5], [1], [3]]))[:, None, None]
    with torch.inference_mode():
        found = attend(queries, keys, values, mask, scale=scale)
    expected = F.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    torch.testing.assert_close(found, expected)
