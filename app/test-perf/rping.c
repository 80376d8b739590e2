/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Either end of rping. In one ping the client offers a buffer, which the server reads, and then
 * another, into which the server writes the same bytes. The server answers each offer when done.
 */
#include <inttypes.h>

#include <rte_byteorder.h>
#include <rte_malloc.h>

#include "channel.h"
#include "waiting.h"

struct offer {
	rte_be64_t addr;
	rte_be32_t rkey;
	rte_be32_t length;
};

struct player {
	struct channel *channel;
	struct rdmadev_mr *mr;
	struct job job;
	struct result result;
	struct histogram latency;
	uint8_t source[RPING_MAX_SIZE], sink[RPING_MAX_SIZE];
};

static int
make_offer(struct player *client, const uint8_t *buffer)
{
	struct offer offer = {
		.addr = rte_cpu_to_be_64((uintptr_t)buffer),
		.rkey = rte_cpu_to_be_32(rdmadev_mr_rkey(client->mr, buffer)),
		.length = rte_cpu_to_be_32(client->job.size),
	};

	if (channel_send(client->channel, &offer, sizeof(offer)) != 0)
		return -1;
	return channel_receive(client->channel, &offer, sizeof(offer));
}

static int
ping(struct player *client)
{
	uint64_t number = client->result.messages, start;
	uint32_t size = client->job.size;

	/* rping's server writes back as far as the first NUL. */
	for (uint32_t i = 0; i < size; i++)
		client->source[i] = i + 1 < size ? 'a' + (number + i) % 26 : '\0';
	client->sink[size - 1] = '?';
	start = rte_rdtsc();
	if (make_offer(client, client->source) != 0 || make_offer(client, client->sink) != 0)
		return -1;
	histogram_add(&client->latency, rte_rdtsc() - start);
	if (memcmp(client->source, client->sink, size) == 0)
		return 0;
	warnx("ping %" PRIu64 " came back changed", number);
	return -1;
}

/* The answer follows a write in order, but must not be sent before a read has ended. */
static int
take_offer(struct player *server, enum rdmadev_wr_opcode opcode)
{
	struct channel *channel = server->channel;
	struct offer offer;
	uint32_t length;

	if (channel_receive(channel, &offer, sizeof(offer)) != 0)
		return -1;
	length = rte_be_to_cpu_32(offer.length);
	if (length > RPING_MAX_SIZE) {
		warnx("the client offered %u bytes; the most is %u", length, RPING_MAX_SIZE);
		return -1;
	}
	server->job.size = opcode == RDMADEV_WR_READ ? length : RTE_MIN(length, server->job.size);
	if (channel_post(
		    channel,
		    (struct rdmadev_send_wr){
			    .opcode = opcode,
			    .sge = rdmadev_mr_sge(server->mr, server->source, server->job.size),
			    .remote_addr = rte_be_to_cpu_64(offer.addr),
			    .rkey = rte_be_to_cpu_32(offer.rkey),
		    }) != 0 ||
	    (opcode == RDMADEV_WR_READ && channel_flush(channel) != 0))
		return -1;
	return channel_send(channel, &(struct offer){0}, sizeof(offer));
}

static int
play_client(struct player *client)
{
	uint64_t pings = measured_phase(client->channel->session->options, &client->job).messages;

	client->result.latency = &client->latency;
	for (; client->result.messages < pings && !app_interrupted(); client->result.messages++)
		if (ping(client) != 0)
			return -1;
	return 0;
}

static int
play_server(struct player *server)
{
	struct channel *channel = server->channel;

	for (; !app_interrupted(); server->result.messages++) {
		if (channel_wait(channel) != 0)
			return -1;
		if (!channel_has_message(channel) && channel_was_closed(channel))
			break;
		if (take_offer(server, RDMADEV_WR_READ) != 0 ||
		    take_offer(server, RDMADEV_WR_WRITE) != 0)
			return -1;
	}
	return 0;
}

static int
play(struct player *player)
{
	const struct session *session = player->channel->session;
	bool is_client = session->options->connect != NULL;
	struct result *result = &player->result;
	uint64_t start = rte_rdtsc();
	struct rdmadev_cq_stats stats;
	struct rdmadev_cq_info info;

	player->job = job_for_size(session->options, session->options->job.size);
	player->job.verify = is_client;
	result->errors = (is_client ? play_client(player) : play_server(player)) != 0;
	result->busy_cycles = rte_rdtsc() - start;
	result->seconds = (double)result->busy_cycles / (double)rte_get_tsc_hz();
	result->lcores = 1;
	rdmadev_cq_info(player->channel->cq, &info);
	rdmadev_cq_stats(player->channel->cq, &stats);
	result->format = info.format;
	result->path = info.path;
	result->completions = player->channel->completed + player->channel->arrived;
	result->cqes = stats.cqes;
	result->vector_cqes = stats.vector_cqes;
	report_result(session, &player->job, result);
	return result->errors == 0 && !app_interrupted() ? 0 : -1;
}

static int
talk(struct channel *channel)
{
	struct player *player = allocate(channel->session, sizeof(*player));
	int rc;

	if (player == NULL)
		return -1;
	player->channel = channel;
	rc = app_check(rdmadev_mr_register(channel->pd, player->source,
					   sizeof(player->source) + sizeof(player->sink),
					   channel->access, &player->mr),
		       "register memory");
	if (rc == 0)
		rc = play(player);
	rc |= app_check(rdmadev_mr_deregister(player->mr), "deregister memory");
	rte_free(player);
	return rc;
}

int
run_rping(const struct session *session)
{
	struct channel channel = {.session = session};

	if (session->options->connect != NULL)
		channel.access = RDMADEV_ACCESS_REMOTE_READ | RDMADEV_ACCESS_REMOTE_WRITE;
	return channel_run(&channel, talk);
}
