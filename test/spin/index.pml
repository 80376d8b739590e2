/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A work queue's indices, with the producer, the device and the consumer on three threads.
 * Every completion has its own request's id, and a CQ of exactly the reserved size has room.
 */
#define HEAD_RELEASE_BARRIER 1	/* rdv_post_end() */
#define HEAD_ACQUIRE_BARRIER 2	/* rdv_wq_head() */
#define OWNER_RELEASE_BARRIER 3	/* A format's `write` */
#define OWNER_ACQUIRE_BARRIER 4	/* A reader's `control`, and the rte_io_rmb() after it */
#define GIVE_BACK_BARRIER 5	/* rdv_give_back() */
#define TAIL_RELEASE_BARRIER 6	/* rdv_wq_set_tail() */

#define DEPTH 2
#define REQUESTS 5

#define HEAD 0
#define TAIL 1
#define DOORBELL 2
#define ID(n) (3 + (n) % DEPTH)
#define WQE(n) (5 + (n) % DEPTH)
#define BODY(n) (7 + (n) % slots)
#define OWNER(n) (9 + (n) % slots)
#define PLACES 11
#define THREADS 3

#include "machine.pml"

byte slots; /* Of the CQ: DEPTH, or fewer if it is oversubscribed. */

#define lap_mark(n) (1 - (n) / slots % 2)
#define stamp(n) ((n) + 1)

proctype producer(byte me) {
	byte head, tail;

	atomic {
		do
		:: head == REQUESTS -> break
		:: head < REQUESTS && head - tail == DEPTH ->
			load(TAIL, ACQUIRE);
			use(TAIL, tail)
		:: else ->
			store(ID(head), stamp(head), RELAXED);
			store(WQE(head), stamp(head), RELAXED);
			head++;
			store(HEAD, head, unless_removed(HEAD_RELEASE_BARRIER, RELEASE))
		od
	}
}

proctype device(byte me) {
	byte next, head, wqe, given_back;

	atomic {
		do
		:: next == REQUESTS -> break
		:: else ->
			load(HEAD, unless_removed(HEAD_ACQUIRE_BARRIER, ACQUIRE));
			load(WQE(next), RELAXED);
			load(DOORBELL, ACQUIRE);
			use(HEAD, head);
			use(WQE(next), wqe);
			use(DOORBELL, given_back);
			if
			:: head > next && next - given_back < slots ->
				assert(wqe == stamp(next));
				store(BODY(next), stamp(next), RELAXED);
				store(OWNER(next), lap_mark(next),
				      unless_removed(OWNER_RELEASE_BARRIER, RELEASE));
				next++
			:: else -> assert(head == next || slots < DEPTH)
			fi;
			head = 0; wqe = 0; given_back = 0
		od
	}
}

proctype consumer(byte me) {
	byte next, owner, body, id;

	atomic {
		do
		:: next == REQUESTS -> break
		:: else ->
			load(OWNER(next), unless_removed(OWNER_ACQUIRE_BARRIER, ACQUIRE));
			load(BODY(next), RELAXED);
			use(OWNER(next), owner);
			if
			:: owner == lap_mark(next) ->
				fence(READ_FENCE, GIVE_BACK_BARRIER);
				store(DOORBELL, next + 1, RELAXED);
				/* The CQE says which entry to read. */
				use(BODY(next), body);
				assert(body == stamp(next));
				load(ID(next), RELAXED);
				store(TAIL, next + 1, unless_removed(TAIL_RELEASE_BARRIER, RELEASE));
				use(ID(next), id);
				assert(id == stamp(next));
				next++
			:: else -> use(BODY(next), body)
			fi;
			owner = 0; body = 0; id = 0
		od
	}
}

init {
	atomic {
		start_machine();
		select (slots : 1 .. DEPTH);
		run producer(0);
		run device(1);
		run consumer(2)
	}
}
