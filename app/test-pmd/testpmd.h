/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rdmadev-testpmd's objects, and the calls between its files.
 *
 * While traffic runs, a CQ with an lcore belongs to that lcore, and so do its QPs and SRQs: all
 * their posts are made from its handler. The main lcore reads their counters at any time, but
 * touches the rest only between lcores_pause() and lcores_resume().
 */
#ifndef TESTPMD_H
#define TESTPMD_H

#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include <rdmadev.h>

#include "common/app.h"
#include "grammar.h"

#define MAX_DEVICES 16
#define NO_BUFFER UINT32_MAX
#define ENDLESS UINT64_MAX
#define DEFAULT_CM_PORT 18517
#define GID_TEXT 48
#define QKEY 0x11111111 /* The one that ibv_ud_pingpong uses. */

/* TX is the requests of every kind that succeeded, and RX the receives. */
struct counters {
	uint64_t tx, tx_bytes, rx, rx_bytes;
	uint64_t errors, flushed;
};

struct device {
	unsigned int id;
	struct rdmadev *dev;
	const struct rdmadev_info *info;
	struct rdmadev_pd *pd;
	struct rdmadev_cm *cm;	/* NULL until it listens or connects. */
	unsigned int linger_ms; /* Between its last connection and its closing. */
	bool capturing;
};

/* Numbered through all devices, as testpmd's are. */
struct port {
	unsigned int id;
	struct device *device;
	uint8_t number;		  /* The device's name for it. */
	struct counters departed; /* Of its destroyed QPs. */
	struct counters at_start, at_show;
	double shown_at;
};

struct lcore {
	unsigned int id;
	struct rdmadev_poller *poller;
	bool launched;
};

struct cq {
	unsigned int id;
	struct device *device;
	struct rdmadev_cq *cq;
	struct lcore *lcore; /* NULL if it is only polled by hand. */
	uint16_t engine;
	uint32_t flags, most_entries;
	unsigned int qp_count;
};

/* A received message that waits to be sent back. */
struct echo {
	STAILQ_ENTRY(echo) link;
	uint32_t length, imm;
	bool has_imm;
};

/* The buffers of one receive queue, and a few for requests posted by hand. */
struct pool {
	struct rdmadev_qp *qp; /* One of these two gets them. */
	struct rdmadev_srq *srq;
	struct rdmadev_mr *mr;
	uint8_t *memory;
	size_t stride;
	uint32_t lkey;
	uint32_t size;	 /* Of a payload. */
	uint32_t header; /* Bytes that a receive has before it. */
	uint32_t depth, posted;
	uint32_t free_count;
	uint32_t *free;
	struct echo *echoes; /* One for each buffer. */
};

struct srq {
	unsigned int id;
	struct cq *cq;
	struct pool pool;
};

/* What a QP is made from. The sizes may be 0, for ones that suit the message size. */
struct qp_plan {
	struct cq *cq;
	struct srq *srq;
	struct port *port;
	enum rdmadev_qp_type type;
	uint32_t txd, rxd, buffer, max_inline;
	bool closed;
};

/* The memory that a QP opens to its peer. It is as large as each of the QP's buffers. */
struct window {
	uint64_t address; /* 0 if it is not known. */
	uint32_t rkey;
	uint32_t size; /* 0 if it is not known. */
};

/* What a user chose for a connection; -1 for the default. */
struct tuning {
	int mtu, retries, rnr_retries, rnr_timer, ack_timeout;
};

struct request {
	uint32_t buffer; /* The pool's, or NO_BUFFER. */
	uint32_t length;
};

struct qp {
	/* The data path's. Requests are numbered from 0, and the number is the id. */
	struct rdmadev_qp *qp;
	struct pool *pool;
	uint64_t posted, ended;
	struct request *requests; /* By number & request_mask. */
	uint32_t request_mask, txd;
	uint16_t burst;
	uint64_t to_generate, to_echo, to_receive;
	STAILQ_HEAD(, echo) echoes;
	struct rdmadev_send_wr model;
	bool stocking; /* It takes part in the traffic, if only by receiving. */
	bool retired;

	/* Atomic, because the main lcore watches them. */
	struct counters counters;
	bool busy;   /* It has a count to reach. */
	bool failed; /* Set after `failure`. */
	struct rdmadev_wc failure;

	/* The main lcore's. */
	unsigned int id;
	struct qp_plan plan;
	struct tuning tuning;
	struct pool own_pool;
	uint8_t *memory; /* The window, then the buffer of generated requests. */
	struct rdmadev_mr *window_mr, *source_mr;
	struct window window, remote;
	enum mode mode;
	bool connected, failure_told;
	bool is_target;	 /* The second of two that were connected here. */
	struct qp *peer; /* The other of those. */
	struct rdmadev_ah *ah;
	uint32_t remote_qp_num;
	struct rdmadev_conn *conn;
	bool accepted;
	bool dialled; /* The `connect` that made it has yet to return. */
};

struct listener {
	unsigned int id;
	struct rdmadev_listener *listener;
	struct qp_plan plan; /* Without a CQ, it uses the device's in turn. */
	struct device *device;
	unsigned int accepted;
};

struct settings {
	enum mode mode;
	uint32_t size;
	uint16_t burst;
	uint64_t count; /* 0 for no end. */
	unsigned int cores;
	double stats_period, timeout;
	unsigned int expected_qps; /* The more there are, the shallower their queues. */
	struct qp_plan plan;	   /* What the options say of new QPs. */
};

struct options {
	bool interactive, auto_start, tx_first;
	const char *script, *listen, *connect;
	const char *devargs[MAX_DEVICES];
	unsigned int device_count;
	unsigned int qps;
	double duration;
};

extern struct table devices, ports, lcores, cqs, srqs, qps, listeners;
extern struct settings settings;
extern const struct command traffic_commands[], show_commands[], stats_commands[],
	device_commands[], queue_commands[], qp_commands[], link_commands[], connection_commands[],
	manual_commands[], dump_commands[], fault_commands[], shell_commands[];

/* In seconds. */
static inline double
now(void)
{
	return (double)rte_get_timer_cycles() / (double)rte_get_timer_hz();
}

static inline uint64_t
number_or(const struct value *value, uint64_t otherwise)
{
	return value->given ? value->number : otherwise;
}

static inline double
timeout_of(const struct value *args)
{
	return args[P_TIMEOUT].given ? args[P_TIMEOUT].real : settings.timeout;
}

/* options.c: also fills in the settings. It exits after help or a mistake. */
void options_parse(int argc, char **argv, struct options *options);

/* shell.c. Whatever fails says why through one of the first two, which return -1 for that. */
#define PROMPT "rdmadev> "
__rte_format_printf(1, 2) int refuse(const char *format, ...);
int check(int rc, const char *doing);
int shell_execute(char *text);
int shell_load(const char *path);
int shell_read_stdin(bool lenient);
bool shell_is_over(void); /* After `quit` or Ctrl-C. */

/* help.c */
int help_show(const struct value *args);

/* terminal.c */
void terminal_run(void);
void terminal_hide_line(void); /* Around output that nobody asked for just now. */
void terminal_show_line(void);

/* serve.c: what the main lcore does whenever it would otherwise wait. */
bool serve(int fd, bool may_sleep); /* For about a millisecond. Returns whether fd is readable. */
int serve_until(bool (*done)(const void *), const void *context, double seconds); /* Or -errno. */
bool serve_until_readable(int fd); /* False after Ctrl-C. */
unsigned int run_idle_engines(void);

/* events.c */
__rte_format_printf(1, 2) void log_event(const char *format, ...);
void events_collect(void);
int events_show(const struct value *args);
int events_clear(const struct value *args);

/* lcores.c */
int lcores_create(void);
void lcores_destroy(void);
void lcores_pause(void); /* These nest. */
void lcores_resume(void);
bool lcores_serve(const struct cq *cq); /* Whether an lcore is polling it now. */
bool lcores_run_main(void);		/* Whether the main lcore has CQs. */
int lcores_check_count(unsigned int cores);
struct lcore *lcore_for(const struct cq *cq);
int lcores_assign(struct cq *cq, struct lcore *lcore);

/* devices.c */
struct device *device_open(const char *devargs);
int device_close(struct device *device);
struct device *device_chosen(const struct value *args); /* NULL if it has refused. */
struct port *device_port(const struct device *device, uint8_t number);
const char *gid_text(const struct rdmadev_gid *gid, char text[GID_TEXT]);

/* queues.c */
struct cq *cq_create(struct device *device, const struct value *args);
int cq_destroy(struct cq *cq);
int cq_make_room(struct cq *cq, uint32_t entries);
struct cq *cq_least_used(const struct device *device); /* NULL if it has refused. */
int srq_destroy(struct srq *srq);

/* pool.c */
void *allocate_buffers(const struct device *device, size_t bytes); /* NULL if it has refused. */
int pool_create(struct pool *pool, struct device *device, uint32_t depth, uint32_t size);
int pool_destroy(struct pool *pool);
uint32_t pool_post(struct pool *pool, uint32_t most, uint32_t size); /* Returns how many it did. */

static inline uint8_t *
pool_buffer(const struct pool *pool, uint32_t buffer)
{
	return pool->memory + buffer * pool->stride;
}

static inline void
pool_put(struct pool *pool, uint32_t buffer)
{
	pool->free[pool->free_count++] = buffer;
}

/* qps.c */
struct qp_plan qp_plan_from(const struct value *args);
struct qp_plan qp_plan_in_full(const struct qp_plan *plan);
int qp_plan_check(const struct qp_plan *plan);
struct qp *qp_create(const struct qp_plan *plan);
int qp_check_working(const struct qp *qp);
int qp_drain(struct qp *qp);
int qp_destroy(struct qp *qp);
enum rdmadev_qp_state qp_state(const struct qp *qp);

static inline uint8_t *
qp_source(const struct qp *qp)
{
	return qp->memory + RTE_CACHE_LINE_ROUNDUP(qp->window.size);
}

/* links.c */
struct tuning tuning_from(const struct value *args);
struct qp *pair_create(const struct qp_plan *first, const struct qp_plan *second,
		       const struct tuning *tuning);
bool qp_suits_size(const struct qp *qp); /* Whether a reset would leave its sizes as they are. */
int qp_reset(struct qp *qp);

/* connections.c */
int connections_listen(const struct value *args);
int connections_connect(const struct value *args);
void connections_serve(struct device *device);
void connections_hang_up(const struct device *device);
int listener_destroy(struct listener *listener);

/* traffic.c: the data path. */
void traffic_complete(void *context, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);
void traffic_push(struct qp *qp); /* Posts whatever is due. */
void traffic_cease(struct qp *qp);
void traffic_abandon_requests(struct qp *qp);
bool traffic_post_one(struct qp *qp, struct rdmadev_send_wr *wr, uint32_t buffer);
bool traffic_had_failures(void); /* Since the last call. */

/* forwarding.c */
bool forwarding(void);
enum mode mode_for(const struct qp *qp, enum mode mode); /* Its part when all are in `mode`. */
int forwarding_start(bool tx_first);
void forwarding_stop(void);
void forwarding_join(struct qp *qp); /* It has just been connected, or has got an lcore. */
bool forwarding_is_done(const void *unused);

/* manual.c */
int qp_check_request(const struct qp *qp, enum rdmadev_wr_opcode opcode, uint32_t size);
struct rdmadev_send_wr qp_request(const struct qp *qp, enum rdmadev_wr_opcode opcode,
				  uint32_t size);
/* Polls once, prints the completions that `wanted` accepts, and returns how many it took. */
unsigned int cq_take(struct cq *cq, uint16_t most,
		     bool (*wanted)(const struct qp *qp, const struct rdmadev_wc *wc));

/* faults.c */
int capture_stop(struct device *device);

/* stats.c */
void counters_add(struct counters *sum, const struct counters *more);
struct counters all_counters(void);
void stats_begin_run(void);
void stats_print_run(void);
void stats_print_if_due(void);

#endif
