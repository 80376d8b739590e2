/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef RDV_MLX4_SEND_H
#define RDV_MLX4_SEND_H

#include <rdmadev.h>

/* For RC and UC QPs whose slots are one block, for other such QPs, and for UD QPs. */
uint16_t rdv_mlx4_post_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n);
uint16_t rdv_mlx4_post_wide_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr,
				 uint16_t n);
uint16_t rdv_mlx4_post_datagram(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr,
				uint16_t n);

#endif
