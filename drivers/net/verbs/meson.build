# SPDX-License-Identifier: BSD-3-Clause
if not has_rdma_core
    subdir_done()
endif

library_deps += rdma_core
public_headers += files('../../../lib/rdmadev/rdmadev_verbs.h')
sources += files(
    'direct_queue.c',
    'direct_recv.c',
    'generic_driver.c',
    'generic_poll.c',
    'generic_post.c',
    'verbs_adapter.c',
    'verbs_address.c',
    'verbs_cm.c',
    'verbs_device.c',
    'verbs_event.c',
    'verbs_handles.c',
    'verbs_memory.c',
    'verbs_port.c',
    'verbs_qp.c',
    'verbs_queue.c',
)
