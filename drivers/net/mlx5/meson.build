# SPDX-License-Identifier: BSD-3-Clause
sources += files('mlx5_cqe.c', 'mlx5_cqe_explain.c', 'mlx5_cqe_scatter.c', 'mlx5_cqe_write.c')
if has_rdma_core
    sources += files('mlx5_driver.c', 'mlx5_send.c')
endif
