/* SPDX-License-Identifier: BSD-3-Clause */
/* Making the rig's adapters run, and making them fail. Any thread may call these. */
#ifndef RIG_ADAPTER_H
#define RIG_ADAPTER_H

#include <stdbool.h>
#include <stdint.h>

/*
 * From the start to the stop, a thread executes what is posted to the mlx5 and mlx4 models, between
 * QPs of the same model. Otherwise nothing happens unless a test writes CQEs itself. With
 * RDMADEV_RIG_RUN in the environment, it starts with the program.
 */
void rig_start(void);
void rig_stop(void);

/* These raise the events that a kernel would. */
void rig_set_port(const char *model, bool active);
/* As if it were pulled out: open contexts stay dead, even after it has been put back. */
void rig_remove(const char *model);
void rig_restore(const char *model);

/* Makes opening any device, or an IB_USER_VERBS_CMD_*, fail with an errno value; 0 ends that. */
void rig_refuse_open(int error);
void rig_refuse_command(uint32_t command, int error);

#endif
