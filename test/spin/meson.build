# SPDX-License-Identifier: BSD-3-Clause
test('spin', find_program('check.py'),
     args: files('index.pml', 'srq.pml', 'retire.pml', 'move.pml'),
     suite: 'unit', kwargs: test_defaults)
