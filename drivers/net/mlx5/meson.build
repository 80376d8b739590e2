# SPDX-License-Identifier: BSD-3-Clause
sources += files('mlx5_cqe.c', 'mlx5_cqe_scatter.c', 'mlx5_cqe_write.c')
