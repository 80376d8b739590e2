/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An SRQ's slots, which two consumers give back to one producer, each through a link of its own.
 * No slot is posted again before its id has been read, and each comes back under its own number.
 */
#define GIVEN_RELEASE_BARRIER 1 /* rdv_wq_return_slot() */
#define GIVEN_ACQUIRE_BARRIER 2 /* rdv_srq_refresh() */

#define LINKS 2

/* Consumer n has a CQE for slot n. */
#define ID(slot) (slot)
#define RETURNED(link) (2 + (link))
#define GIVEN(link) (4 + (link))
#define PLACES 6
#define THREADS 3

#include "machine.pml"

#define FIRST_ID 0
#define SECOND_ID 1
#define stamp(slot) ((slot) + 1)

proctype consumer(byte me) {
	byte id;

	atomic {
		load(ID(me), RELAXED);
		store(RETURNED(me), stamp(me), RELAXED);
		store(GIVEN(me), 1, unless_removed(GIVEN_RELEASE_BARRIER, RELEASE));
		use(ID(me), id);
		assert(id == FIRST_ID)
	}
}

proctype producer(byte me) {
	byte taken[LINKS], link, given, returned;

	atomic {
		do
		:: taken[0] + taken[1] == LINKS -> break
		:: else ->
			load(GIVEN(link), unless_removed(GIVEN_ACQUIRE_BARRIER, ACQUIRE));
			load(RETURNED(link), RELAXED);
			use(GIVEN(link), given);
			use(RETURNED(link), returned);
			if
			:: given != taken[link] ->
				assert(returned == stamp(link));
				taken[link]++;
				store(ID(link), SECOND_ID, RELAXED)
			:: else
			fi;
			link = (link + 1) % LINKS
		od
	}
}

init {
	atomic {
		start_machine();
		run consumer(0);
		run consumer(1);
		run producer(2)
	}
}
