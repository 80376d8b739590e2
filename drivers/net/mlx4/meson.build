# SPDX-License-Identifier: BSD-3-Clause
sources += files('mlx4_cqe.c')
