# SPDX-License-Identifier: BSD-3-Clause
subdir('common/mlx')
foreach driver : ['mlx5', 'mlx4', 'mthca', 'ocrdma', 'soft', 'verbs']
    subdir('net' / driver)
endforeach
