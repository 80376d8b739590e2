/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A machine that reorders loads and stores, about as freely as Armv8.
 *
 * A thread issues accesses into its window in program order, and the machine performs them in any
 * order that the barriers allow. A thread stalls only to use a loaded value. Loads that follow a
 * branch are issued before it, as a CPU that predicts the branch would issue them.
 *
 * A model defines THREADS and PLACES first. It numbers its barriers from 1 as NAME_BARRIER, and the
 * one whose number is in the environment's REMOVED is left out.
 */
#define WINDOW 7

mtype = { LOAD, STORE, SWAP, DECREMENT, COMPARE_SWAP, READ_FENCE, WRITE_FENCE };

#define RELAXED 0
#define ACQUIRE 1
#define RELEASE 2
#define ACQ_REL 3
#define unless_removed(barrier, order) (removed == barrier -> RELAXED : order)

typedef Access { mtype kind; byte order; byte place; byte value; byte expected };

typedef Cpu {
	Access window[WINDOW];
	byte count;
	byte ready;		/* One bit for each access that may be performed now. */
	byte loaded[PLACES];	/* A register for each place. */
	bit awaited[PLACES]	/* Its load has yet to be performed. */
};

byte memory[PLACES];
Cpu cpu[THREADS];
byte removed;
hidden byte early, late;

#define at(i) cpu[me].window[i]
#define is_fence(i) (at(i).kind == READ_FENCE || at(i).kind == WRITE_FENCE)
#define reads(i) (!is_fence(i) && at(i).kind != STORE)
#define writes(i) (!is_fence(i) && at(i).kind != LOAD)

/* A read fence keeps loads before all that follows; a write fence keeps stores before stores. */
#define must_precede(a, b) \
	((at(a).order & ACQUIRE) || (at(b).order & RELEASE) || \
	 (!is_fence(a) && !is_fence(b) && at(a).place == at(b).place) || \
	 at(a).kind == READ_FENCE || (reads(a) && at(b).kind == READ_FENCE) || \
	 (at(a).kind == WRITE_FENCE && writes(b)) || (writes(a) && at(b).kind == WRITE_FENCE))

inline find_ready() {
	cpu[me].ready = (1 << cpu[me].count) - 1;
	for (late : 1 .. cpu[me].count - 1) {
		for (early : 0 .. late - 1) {
			if
			:: must_precede(early, late) -> cpu[me].ready = cpu[me].ready & ~(1 << late)
			:: else
			fi
		}
	}
	skip
}

inline set_access(i, new_kind, new_order, new_place, new_value, new_expected) {
	at(i).kind = new_kind;
	at(i).order = new_order;
	at(i).place = new_place;
	at(i).value = new_value;
	at(i).expected = new_expected
}

inline issue(what, how, where, operand, comparand) {
	d_step {
		cpu[me].count < WINDOW;
		set_access(cpu[me].count, what, how, where, operand, comparand);
		cpu[me].awaited[where] = cpu[me].awaited[where] || reads(cpu[me].count);
		cpu[me].count++;
		find_ready()
	}
}

inline perform(i) {
	if
	:: reads(i) ->
		cpu[me].loaded[at(i).place] = memory[at(i).place];
		cpu[me].awaited[at(i).place] = false
	:: else
	fi;
	if
	:: at(i).kind == STORE || at(i).kind == SWAP ||
	   (at(i).kind == COMPARE_SWAP && memory[at(i).place] == at(i).expected) ->
		memory[at(i).place] = at(i).value
	:: at(i).kind == DECREMENT -> memory[at(i).place]--
	:: else
	fi;
	cpu[me].count--;
	for (late : i + 1 .. cpu[me].count) {
		set_access(late - 1, at(late).kind, at(late).order, at(late).place, at(late).value,
			   at(late).expected)
	}
	set_access(cpu[me].count, 0, 0, 0, 0, 0);
	find_ready()
}

#define performing(i) d_step { cpu[me].ready & (1 << i); perform(i) }

proctype reorder(byte me) {
end:	do
	:: performing(0) :: performing(1) :: performing(2) :: performing(3)
	:: performing(4) :: performing(5) :: performing(6)
	od
}

/* What a thread may do. It has its number in `me`, and its body is one atomic block. */
#define load(place, order) issue(LOAD, order, place, 0, 0)
#define store(place, value, order) issue(STORE, order, place, value, 0)
#define swap(place, value, order) issue(SWAP, order, place, value, 0)
#define decrement(place, order) issue(DECREMENT, order, place, 0, 0)
#define compare_swap(place, expected, value, order) \
	issue(COMPARE_SWAP, order, place, value, expected)
#define idle(thread) (cpu[thread].count == 0)

inline fence(which, barrier) {
	if
	:: removed != barrier -> issue(which, RELAXED, 0, 0, 0)
	:: else
	fi
}

/* Stalls until a load has been performed, and takes its value. */
inline use(where, into) {
	d_step {
		!cpu[me].awaited[where];
		into = cpu[me].loaded[where];
		cpu[me].loaded[where] = 0
	}
}

inline start_machine() {
	c_code { now.removed = atoi(getenv("REMOVED")); };
	for (early : 0 .. THREADS - 1) {
		run reorder(early)
	}
	skip
}
