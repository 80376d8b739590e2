/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rdmadev: RDMA devices for DPDK.
 *
 * Threads
 *   - A CQ has one consumer: one thread at a time polls it.
 *   - A send queue, a receive queue and an SRQ each have one producer: one thread at a time posts
 *     to it. Producers and consumers may be on different lcores.
 *   - Burst calls never block, allocate, log or enter the kernel. They return how many were done.
 *     The exceptions are on adapters: the poll that meets a QP's failure may have the kernel stop
 *     that QP, and the verbs driver does whatever its provider does.
 *   - All other calls are control calls, unless they say otherwise. Any thread may make them, also
 *     while queues are in use. They take the device's mutex and may block in its driver, but never
 *     wait for a consumer.
 *
 * Errors
 *   A control call returns 0 or a negative errno, and on failure has changed nothing. It logs the
 *   cause, which rdmadev_last_error() repeats. Each can fail with -EINVAL (a bad argument) and, if
 *   it creates something, -ENOMEM; only other errors are listed.
 *
 * In every attribute structure, zero means the default. Sizes and depths have none.
 */
#ifndef RDMADEV_H
#define RDMADEV_H

#include <rdmadev_adapter.h>
#include <rdmadev_attach.h>
#include <rdmadev_cm.h>
#include <rdmadev_cq.h>
#include <rdmadev_device.h>
#include <rdmadev_event.h>
#include <rdmadev_explain.h>
#include <rdmadev_mbuf.h>
#include <rdmadev_memory.h>
#include <rdmadev_poller.h>
#include <rdmadev_port.h>
#include <rdmadev_qp.h>
#include <rdmadev_srq.h>
#include <rdmadev_status.h>
#include <rdmadev_work.h>
#include <rdmadev_xstats.h>

#endif
