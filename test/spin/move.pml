/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moving a CQ from one lcore to another, while a control call may stand in for its consumer.
 * The consumer's state is plain memory, so each must find it as the one before left it.
 */
#define LEAVE_RELEASE_BARRIER 1	   /* rdmadev_cq_release() */
#define HAND_OVER_RELEASE_BARRIER 2 /* The message from one poller to the next */
#define ATTEND_ACQUIRE_BARRIER 3   /* rdv_cq_attend() */
#define SETTLE_ACQUIRE_BARRIER 4   /* rdv_cq_settle(), as it begins */
#define SETTLE_RELEASE_BARRIER 5   /* rdv_cq_settle(), as it ends */

#define CONSUMER 0
#define CURSOR 1
#define HANDED_OVER 2
#define PLACES 3

#define OLD 0
#define NEW 1
#define CONTROL 2
#define THREADS 3

#include "machine.pml"

#define NOBODY 0
#define name(thread) ((thread) + 1)

byte consumed;

/* Tries to become the consumer in place of `seen`, and if so consumes one entry. */
inline attend(how_ordered) {
	compare_swap(CONSUMER, seen, name(me), how_ordered);
	load(CURSOR, RELAXED);
	use(CONSUMER, found);
	use(CURSOR, cursor);
	attended = found == seen;
	if
	:: attended ->
		assert(cursor == consumed);
		consumed++;
		store(CURSOR, cursor + 1, RELAXED)
	:: else
	fi
}

inline poll_until_served() {
	do
	:: attended -> break
	:: else ->
		load(CONSUMER, RELAXED);
		use(CONSUMER, seen);
		if
		:: seen != name(CONTROL) -> attend(unless_removed(ATTEND_ACQUIRE_BARRIER, ACQUIRE))
		:: else
		fi
	od;
	skip
}

proctype old_lcore(byte me) {
	byte seen, found, cursor;
	bool attended;

	atomic {
		poll_until_served();
		compare_swap(CONSUMER, name(me), NOBODY,
			     unless_removed(LEAVE_RELEASE_BARRIER, RELEASE));
		store(HANDED_OVER, 1, unless_removed(HAND_OVER_RELEASE_BARRIER, RELEASE))
	}
}

proctype new_lcore(byte me) {
	byte seen, found, cursor;
	bool attended;

	atomic {
		do
		:: seen == 0 -> load(HANDED_OVER, ACQUIRE); use(HANDED_OVER, seen)
		:: else -> break
		od;
		poll_until_served()
	}
}

proctype control(byte me) {
	byte seen = NOBODY, found, cursor;
	bool attended;

	atomic {
		attend(unless_removed(SETTLE_ACQUIRE_BARRIER, ACQUIRE));
		if
		:: attended -> store(CONSUMER, NOBODY, unless_removed(SETTLE_RELEASE_BARRIER, RELEASE))
		:: else
		fi
	}
}

init {
	atomic {
		start_machine();
		run old_lcore(OLD);
		run new_lcore(NEW);
		run control(CONTROL)
	}
}
