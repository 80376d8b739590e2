/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client and a server in two processes. Beside the QPs that are measured they have a channel, on
 * which each job goes:
 *
 *     JOB                      ->
 *                              <-  READY and its cards, or REFUSED
 *     its cards                ->
 *     for each phase:  RUN     ->
 *                              <-  READY
 *                      ALIVE   ->    (now and then)
 *                      TALLY  <->  TALLY
 *     END                      ->
 */
#include <assert.h>

#include <rte_byteorder.h>
#include <rte_malloc.h>

#include "channel.h"
#include "run.h"
#include "waiting.h"

/* Change it with the notes, the job or the order of the tests. */
#define GREETING "rdmadev-perf 1"
#define ALIVE_INTERVAL_MS 250
#define CARDS_IN_A_MESSAGE (CHANNEL_MESSAGE_BYTES / sizeof(struct card))

static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "notes and cards are sent as they are");

enum note_type {
	NOTE_JOB,
	NOTE_READY,
	NOTE_REFUSED,
	NOTE_RUN,
	NOTE_ALIVE,
	NOTE_TALLY,
	NOTE_END
};

struct note {
	uint64_t type;
	union {
		struct job job;
		struct tally tally;
	};
};

/* One process's part in a job. */
struct party {
	struct channel *channel;
	struct side side;
	struct run run;
	unsigned int ours, theirs;
	uint64_t next_note_at;
	bool has_their_tally, is_lost;
};

static int
send_note(struct channel *channel, enum note_type type, const void *body, size_t length)
{
	struct note note;

	memset(&note, 0, sizeof(note));
	note.type = type;
	if (body != NULL)
		memcpy(&note.job, body, length);
	return channel_send(channel, &note, sizeof(note));
}

static int
unexpected(const struct note *note)
{
	if (note->type == NOTE_REFUSED)
		warnx("the server cannot run this test; it has printed why");
	else
		warnx("the peer broke the protocol");
	return -1;
}

static int
expect_note(struct channel *channel, enum note_type type, struct note *note)
{
	if (channel_receive(channel, note, sizeof(*note)) != 0)
		return -1;
	return note->type == type ? 0 : unexpected(note);
}

static int
send_cards(const struct party *party)
{
	for (size_t i = 0, count = party->side.job.qps; i < count; i += CARDS_IN_A_MESSAGE)
		if (channel_send(party->channel, &party->side.cards[i],
				 RTE_MIN(count - i, CARDS_IN_A_MESSAGE) * sizeof(struct card)) != 0)
			return -1;
	return 0;
}

static int
connect_to_cards(struct party *party)
{
	size_t count = party->side.job.qps;
	struct card *cards = allocate(party->run.session, count * sizeof(*cards));
	int rc = cards != NULL ? 0 : -1;

	for (size_t i = 0; rc == 0 && i < count; i += CARDS_IN_A_MESSAGE)
		rc = channel_receive(party->channel, &cards[i],
				     RTE_MIN(count - i, CARDS_IN_A_MESSAGE) * sizeof(*cards));
	if (rc == 0)
		rc = side_connect(&party->side, cards);
	rte_free(cards);
	return rc;
}

/* Takes one of the notes that may come during a phase. */
static enum news
hear(struct party *party)
{
	struct note note;

	if (channel_receive(party->channel, &note, sizeof(note)) != 0)
		return NEWS_LOST;
	if (note.type == NOTE_ALIVE)
		return NEWS_ALIVE;
	if (note.type != NOTE_TALLY) {
		unexpected(&note);
		return NEWS_LOST;
	}
	party->run.tallies[party->theirs] = note.tally;
	party->has_their_tally = true;
	return NEWS_FINISHED;
}

static enum news
exchange_news(struct party *party)
{
	bool is_client = party->ours == CLIENT;

	/* A server that only serves reads or writes sees no other sign of life. */
	if (!party->has_their_tally && has_passed(party->next_note_at)) {
		party->next_note_at = is_client ? deadline_in_ms(ALIVE_INTERVAL_MS) : UINT64_MAX;
		if (send_note(party->channel, is_client ? NOTE_ALIVE : NOTE_READY, NULL, 0) != 0)
			return NEWS_LOST;
	}
	if (party->has_their_tally ||
	    (channel_poll(party->channel) && !channel_has_message(party->channel)))
		return NEWS_NONE;
	return hear(party);
}

static enum news
attend(struct run *run)
{
	struct party *party = run->context;
	enum news news = party->is_lost ? NEWS_LOST : exchange_news(party);

	party->is_lost = news == NEWS_LOST;
	return news;
}

/* Runs a phase, after which both processes have both tallies. */
static int
take_part(struct party *party, struct phase phase)
{
	struct tally *ours = &party->run.tallies[party->ours];

	party->has_their_tally = false;
	party->next_note_at = party->ours == CLIENT ? deadline_in_ms(ALIVE_INTERVAL_MS) : 0;
	if (run_phase(&party->run, phase) != 0 || party->is_lost ||
	    send_note(party->channel, NOTE_TALLY, ours, sizeof(*ours)) != 0)
		return -1;
	while (!party->has_their_tally)
		if (hear(party) == NEWS_LOST)
			return -1;
	return 0;
}

/* On RoCE the QPs use the address that the channel has shown to work. */
static int
open_party(struct party *party, struct channel *channel, const struct job *job, bool client)
{
	const struct session *session = channel->session;
	struct rdmadev_conn_info info;
	struct rdmadev_gid_entry entry;

	*party = (struct party){
		.channel = channel,
		.side = side_plan(session, job, client, 0, session->options->lcores),
		.run = {.session = session, .job = job, .attend = attend, .context = party},
		.ours = client ? CLIENT : SERVER,
		.theirs = client ? SERVER : CLIENT,
	};
	channel->patience_s = job_patience_s(session->options, job);
	party->run.sides[party->ours] = &party->side;
	rdmadev_conn_info(channel->conn, &info);
	if (party->side.gid_index == UNSET &&
	    rdmadev_port_find_gid(session->dev, 0, &info.local.ip, &entry) == 0)
		party->side.gid_index = entry.index;
	return side_open(&party->side);
}

static int
lead_phase(struct run *run, struct phase phase)
{
	struct party *party = run->context;
	struct note note;

	if (send_note(party->channel, NOTE_RUN, NULL, 0) != 0 ||
	    expect_note(party->channel, NOTE_READY, &note) != 0 || take_part(party, phase) != 0) {
		party->is_lost = true;
		return -1;
	}
	if (run->tallies[SERVER].failed || run->tallies[SERVER].errors > 0)
		warnx("the server saw a fault; it has printed which");
	return 0;
}

static int
lead_job(const struct session *session __rte_unused, const struct job *job, void *channel)
{
	struct party party;
	struct note note;
	int rc = -1;

	if (open_party(&party, channel, job, true) == 0 &&
	    send_note(channel, NOTE_JOB, job, sizeof(*job)) == 0 &&
	    expect_note(channel, NOTE_READY, &note) == 0 && connect_to_cards(&party) == 0 &&
	    send_cards(&party) == 0) {
		rc = run_job(&party.run, lead_phase);
		if (!party.is_lost)
			rc |= send_note(channel, NOTE_END, NULL, 0) != 0 ? -1
									 : channel_flush(channel);
	}
	return side_close(&party.side) | rc;
}

static int
lead(struct channel *channel)
{
	return for_each_size(channel->session, channel, lead_job);
}

int
run_client(const struct session *session)
{
	return channel_run(&(struct channel){.session = session, .greeting = GREETING}, lead);
}

static int
follow_phases(struct party *party)
{
	struct note note;
	bool has_run = false;

	if (send_note(party->channel, NOTE_READY, NULL, 0) != 0 || send_cards(party) != 0 ||
	    connect_to_cards(party) != 0)
		return -1;
	for (;; has_run = true) {
		if (channel_receive(party->channel, &note, sizeof(note)) != 0)
			return -1;
		if (note.type == NOTE_END && has_run)
			return run_report(&party->run);
		if (note.type != NOTE_RUN)
			return unexpected(&note);
		if (take_part(party, (struct phase){0}) != 0)
			return -1;
	}
}

static int
refuse(struct channel *channel)
{
	if (send_note(channel, NOTE_REFUSED, NULL, 0) == 0)
		channel_wait(channel);
	return -1;
}

static int
follow_job(struct channel *channel, const struct job *job)
{
	const char *fault = job_fault(job);
	struct party party;
	int rc;

	if (fault != NULL || tests[job->test].run != run_traffic) {
		warnx("the client asked for nonsense: %s", fault != NULL ? fault : "no such test");
		return refuse(channel);
	}
	rc = open_party(&party, channel, job, false) == 0 ? follow_phases(&party) : refuse(channel);
	return side_close(&party.side) | rc;
}

static int
follow(struct channel *channel)
{
	struct note note;

	for (unsigned int jobs = 0; channel_wait(channel) == 0; jobs++) {
		if (jobs > 0 && !channel_has_message(channel) && channel_was_closed(channel))
			return 0;
		if (expect_note(channel, NOTE_JOB, &note) != 0 ||
		    follow_job(channel, &note.job) != 0)
			break;
	}
	return -1;
}

int
run_server(const struct session *session)
{
	return channel_run(&(struct channel){.session = session, .greeting = GREETING}, follow);
}
