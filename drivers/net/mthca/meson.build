# SPDX-License-Identifier: BSD-3-Clause
sources += files('mthca_cqe.c', 'mthca_cqe_explain.c')
