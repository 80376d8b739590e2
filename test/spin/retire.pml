/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Retiring and destroying a QP with one request, from another thread than its CQ's consumer.
 * The request ends once, and is flushed only if it has no CQE. The consumer never overlooks the
 * message, and nobody reads the QP after it is freed.
 */
#define SILENCE_RELEASE_BARRIER 1 /* A driver's `qp_silence`: the device's side */
#define SEND_RELEASE_BARRIER 2	  /* rdv_cq_send() */
#define INBOX_ACQUIRE_BARRIER 3	  /* rdv_cq_run_messages() */
#define GATE_CLOSE_BARRIER 4	  /* rdv_cq_close_gate() */
#define GATE_OPEN_BARRIER 5	  /* try_to_open_gate() */
#define FRESH_READ_BARRIER 6	  /* rdv_cq_pass_fences(): only a read begun after the fence counts */
#define UNBIND_RELEASE_BARRIER 7  /* unbind() */

#define OWNER 0
#define SILENT 1
#define MODE 2
#define INBOX 3
#define GATE 4
#define HOLDS 5
#define CONTEXT 6
#define PLACES 7

#define DEVICE 0
#define CONTROL 1
#define CONSUMER 2
#define THREADS 3

#include "machine.pml"

#define CLOSED 0
#define OPEN 1
#define CHOSEN_MODE 1
#define FREED 1

bool completed, sent;
byte endings;

proctype device(byte me) {
	atomic {
		if
		:: completed = true; store(OWNER, 1, RELEASE)
		:: skip
		fi;
		store(SILENT, 1, unless_removed(SILENCE_RELEASE_BARRIER, RELEASE))
	}
}

inline drop_hold(how_ordered) {
	decrement(HOLDS, how_ordered);
	use(HOLDS, seen);
	if
	:: seen == 1 -> store(CONTEXT, FREED, RELAXED)
	:: else
	fi
}

proctype control(byte me) {
	byte seen;

	atomic {
		do
		:: seen == 0 -> load(SILENT, ACQUIRE); use(SILENT, seen)
		:: else -> break
		od;
		store(MODE, CHOSEN_MODE, RELAXED);
		store(INBOX, 1, unless_removed(SEND_RELEASE_BARRIER, RELEASE));
		swap(GATE, CLOSED, unless_removed(GATE_CLOSE_BARRIER, ACQ_REL));
		sent = true;
		drop_hold(ACQ_REL)
	}
}

/* Takes the message if it is there; its handler reads the mode. */
inline begin_messages() {
	swap(INBOX, 0, unless_removed(INBOX_ACQUIRE_BARRIER, ACQUIRE));
	load(MODE, RELAXED)
}

inline end_messages() {
	use(INBOX, seen);
	fenced = fenced || seen;
	use(MODE, mode);
	assert(!seen || mode == CHOSEN_MODE)
}

inline take_cqe() {
	use(OWNER, seen);
	if
	:: seen && !taken -> taken = true; endings++
	:: else
	fi
}

inline try_to_open_gate() {
	swap(GATE, OPEN, unless_removed(GATE_OPEN_BARRIER, ACQ_REL));
	load(INBOX, RELAXED);
	use(INBOX, seen);
	if
	:: seen -> store(GATE, CLOSED, RELAXED)
	:: else
	fi;
	use(GATE, seen)
}

proctype consumer(byte me) {
	byte seen, mode, context;
	bool fenced, passed, taken;

	atomic {
		do
		:: passed -> break
		:: else ->
			load(GATE, RELAXED);
			use(GATE, seen);
			if
			:: seen == OPEN ->
				/* Nothing would ever close the gate again. */
				assert(!(sent && idle(CONTROL) && idle(me) && memory[GATE] == OPEN));
				load(OWNER, ACQUIRE);
				take_cqe()
			:: else ->
				begin_messages();
				load(OWNER, ACQUIRE);
				end_messages();
				take_cqe();
				passed = fenced;
				/* A look-up in the middle of the poll runs the messages too. */
				begin_messages();
				end_messages();
				passed = passed || (fenced && removed == FRESH_READ_BARRIER);
				if
				:: !fenced -> try_to_open_gate()
				:: else
				fi
			fi
		od;
		if
		:: !taken -> assert(!completed); endings++
		:: else
		fi;
		assert(endings == 1);
		load(CONTEXT, RELAXED);
		drop_hold(unless_removed(UNBIND_RELEASE_BARRIER, ACQ_REL));
		use(CONTEXT, context);
		assert(context != FREED)
	}
}

init {
	atomic {
		start_machine();
		memory[HOLDS] = 2;
		run device(DEVICE);
		run control(CONTROL);
		run consumer(CONSUMER)
	}
}
