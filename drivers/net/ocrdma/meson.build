# SPDX-License-Identifier: BSD-3-Clause
sources += files('ocrdma_cqe.c', 'ocrdma_cqe_explain.c')
