# SPDX-License-Identifier: BSD-3-Clause
sources += files('mlx4_cqe.c', 'mlx4_cqe_explain.c')
if has_rdma_core
    sources += files('mlx4_driver.c', 'mlx4_send.c')
endif
