# SPDX-License-Identifier: BSD-3-Clause
sources += files('mlx_codes.c', 'mlx_explain.c')
