/* SPDX-License-Identifier: BSD-3-Clause */
#include <ctype.h>
#include <stdlib.h>

#include "testpmd.h"

#define KI 1024
#define MOST_BYTES (UINT32_C(1) << 30)
#define MOST_DEPTH 32768
#define MOST_QPS 16384
#define MOST_MESSAGES UINT64_C(1000000000000000)
#define YEAR_S (365 * 86400)

const char *
mode_name(unsigned int mode)
{
	static const char *const names[] = {
		[MODE_TXONLY] = "txonly", [MODE_RXONLY] = "rxonly", [MODE_ECHO] = "echo",
		[MODE_WRITE] = "write",	  [MODE_READ] = "read",
	};

	return names[mode];
}

static const char *
type_name(unsigned int type)
{
	return rdmadev_qp_type_name(type);
}

static const char *
path_name(unsigned int path)
{
	return rdmadev_path_name(path);
}

const struct param params[PARAM_COUNT] = {
	[P_DEVICE] = {"device", PARAM_OBJECT, .help = "a device; default the first",
		      .table = &devices},
	[P_PORT] = {"port", PARAM_OBJECT, .help = "a port; default the device's first",
		    .table = &ports},
	[P_PORTS] = {"port|all", PARAM_OBJECT, .help = "a port", .table = &ports,
		     .no_object = "all"},
	[P_LCORE] = {"lcore", PARAM_OBJECT, .help = "polls the CQ; with none, you do",
		     .table = &lcores, .no_object = "none"},
	[P_CQ] = {"cq", PARAM_OBJECT, .help = "a CQ", .table = &cqs},
	[P_TARGET_CQ] = {"target_cq", PARAM_OBJECT, .help = "the CQ of the second QP",
			 .table = &cqs},
	[P_SRQ] = {"srq", PARAM_OBJECT, .help = "a shared receive queue", .table = &srqs},
	[P_QP] = {"qp", PARAM_OBJECT, .help = "a QP", .table = &qps},
	[P_QPS] = {"qp|all", PARAM_OBJECT, .help = "a QP", .table = &qps, .no_object = "all"},
	[P_PEER] = {"peer", PARAM_OBJECT, .help = "another QP of this process", .table = &qps},
	[P_LISTENER] = {"listener", PARAM_OBJECT, .help = "a listener", .table = &listeners},

	[P_MODE] = {"mode", PARAM_CHOICE, .help = "what QPs do", 0, MODE_READ, .choice = mode_name},
	[P_BYTES] = {"bytes", PARAM_NUMBER, .help = "in each message", 0, MOST_BYTES, 64},
	[P_BURST] = {"burst", PARAM_NUMBER, .help = "requests in a post", 1, MAX_BURST, 64},
	[P_MESSAGES] = {"messages", PARAM_NUMBER, .help = "how many", 0, MOST_MESSAGES,
			.kilo = 1000},
	[P_CORES] = {"cores", PARAM_NUMBER, .help = "forwarding lcores", 1, RTE_MAX_LCORE, 1},
	[P_TX_FIRST] = {"tx_first", PARAM_FLAG, .help = "echoing QPs send the first messages"},

	[P_DEVARGS] = {"devargs", PARAM_TEXT, .help = "such as soft,cqe=mlx4 or mlx5_0"},
	[P_ENTRIES] = {"entries", PARAM_NUMBER, .help = "completions that the CQ holds", 1,
		       INT32_MAX, 255},
	[P_MAX_ENTRIES] = {"max_entries", PARAM_NUMBER, .help = "how far an adapter's CQ can grow",
			   1, INT32_MAX, 16383},
	[P_ENGINE] = {"engine", PARAM_NUMBER, .help = "of a software device; default each in turn",
		      0, UINT16_MAX - 1},
	[P_PATH] = {"path", PARAM_CHOICE, .help = "how CQEs are decoded", 0, RDMADEV_PATH_COUNT - 1,
		    .choice = path_name},
	[P_TIMESTAMPS] = {"timestamps", PARAM_FLAG, .help = "the device stamps each CQE"},
	[P_COMPRESSION] = {"compression", PARAM_FLAG, .help = "it may compress runs of CQEs"},
	[P_INLINE_SCATTER] = {"inline_scatter", PARAM_FLAG, .help = "it may put data in CQEs"},
	[P_OVERSUBSCRIBE] = {"oversubscribe", PARAM_FLAG, .help = "the CQ may overrun"},
	[P_LIMIT] = {"limit", PARAM_NUMBER, .help = "receives left; 0 cancels", 0, MOST_DEPTH},
	[P_TYPE] = {"type", PARAM_CHOICE, .help = "the transport", 0, RDMADEV_QP_UD,
		    .choice = type_name},
	[P_TXD] = {"txd", PARAM_NUMBER, .help = "send queue depth", 1, MOST_DEPTH},
	[P_RXD] = {"rxd", PARAM_NUMBER, .help = "receive queue depth", 1, MOST_DEPTH},
	[P_BUFFER] = {"buffer", PARAM_NUMBER, .help = "bytes in each buffer, and in the window", 8,
		      MOST_BYTES},
	[P_INLINE] = {"inline", PARAM_NUMBER,
		      .help = "copy messages up to this size into the request", 0, UINT16_MAX},
	[P_CLOSED] = {"closed", PARAM_FLAG, .help = "refuse the peer's writes, reads and atomics"},
	[P_PAIRS] = {"pairs", PARAM_NUMBER, .help = "of QPs", 0, MOST_QPS},

	[P_ADDRESS] = {"address", PARAM_TEXT, .help = "IP, IP:PORT, [IPv6]:PORT or :PORT"},
	[P_CONNECTIONS] = {"connections", PARAM_NUMBER, .help = "how many", 0, MOST_QPS},
	[P_GID] = {"gid", PARAM_TEXT, .help = "the peer's GID or IP address"},
	[P_QP_NUM] = {"qp_num", PARAM_NUMBER, .help = "the peer's QP number", 0,
		      RDMADEV_QP_NUM_MAX},
	[P_PSN] = {"psn", PARAM_NUMBER, .help = "the peer's first PSN", 0, RDMADEV_PSN_MAX},
	[P_LID] = {"lid", PARAM_NUMBER, .help = "the peer's, on InfiniBand", 0, UINT16_MAX},
	[P_WINDOW] = {"window", PARAM_NUMBER, .help = "the address of the peer's memory", 0,
		      UINT64_MAX},
	[P_RKEY] = {"rkey", PARAM_NUMBER, .help = "the key to the peer's memory", 0, UINT32_MAX},
	[P_MTU] = {"mtu", PARAM_NUMBER, .help = "a power of two; default the port's", 256, 4096},
	[P_RETRIES] = {"retries", PARAM_NUMBER, .help = "after an ACK timeout", 0, 7},
	[P_RNR_RETRIES] = {"rnr_retries", PARAM_NUMBER,
			   .help = "when the peer has no receive; 7 is endless", 0, 7},
	[P_RNR_TIMER] = {"rnr_timer", PARAM_NUMBER, .help = "InfiniBand's code: 1 is 10 us", 0, 31},
	[P_ACK_TIMEOUT] = {"ack_timeout", PARAM_NUMBER, .help = "4.096 us << this; 0 is endless", 0,
			   31},

	[P_SIZE] = {"size", PARAM_NUMBER, .help = "bytes; default txpkts", 0, MOST_BYTES},
	[P_TEXT] = {"text", PARAM_TEXT, .help = "the payload; quote it if it has spaces"},
	[P_IMM] = {"imm", PARAM_NUMBER, .help = "immediate data", 0, UINT32_MAX},
	[P_OFFSET] = {"offset", PARAM_NUMBER, .help = "in the window", 0, UINT32_MAX},
	[P_VALUE] = {"value", PARAM_NUMBER, .help = "to add, or to swap in", 0, UINT64_MAX},
	[P_EXPECTED] = {"expected", PARAM_NUMBER, .help = "the value to compare with", 0,
			UINT64_MAX},
	[P_UNSIGNALED] = {"unsignaled", PARAM_FLAG, .help = "ask for no completion"},
	[P_SOLICITED] = {"solicited", PARAM_FLAG, .help = "set the solicited bit"},

	[P_STATUS] = {"status", PARAM_CHOICE, .help = "of the failed completion",
		      RDMADEV_WC_LOC_LEN_ERR, RDMADEV_WC_STATUS_COUNT - 1,
		      .choice = rdmadev_wc_status_name},
	[P_RECV] = {"recv", PARAM_FLAG, .help = "fail a receive rather than a send"},
	[P_AFTER] = {"after", PARAM_NUMBER, .help = "requests that succeed first", 0, UINT32_MAX,
		     .kilo = 1000},
	[P_VENDOR] = {"vendor", PARAM_NUMBER, .help = "the vendor's error code", 0, UINT8_MAX},
	[P_LOSS] = {"loss", PARAM_PERCENT, .help = "frames that are dropped", 0, 100},
	[P_DUPLICATE] = {"duplicate", PARAM_PERCENT, .help = "frames that come twice", 0, 100},
	[P_REORDER] = {"reorder", PARAM_PERCENT, .help = "frames that fall behind others", 0, 100},
	[P_CORRUPT] = {"corrupt", PARAM_PERCENT, .help = "frames with a flipped bit", 0, 100},
	[P_SEED] = {"seed", PARAM_NUMBER, .help = "chooses the frames", 0, UINT32_MAX},
	[P_FRAMES] = {"frames", PARAM_NUMBER, .help = "the most that are written", 1, MOST_MESSAGES,
		      100000, .kilo = 1000},

	[P_COUNT] = {"count", PARAM_NUMBER, .help = "how many", 1, MOST_DEPTH, 1},
	[P_SECONDS] = {"seconds", PARAM_SECONDS, .help = "how long", 0, YEAR_S},
	[P_TIMEOUT] = {"timeout", PARAM_SECONDS, .help = "how long to wait; default --timeout", 0,
		       YEAR_S},
	[P_FILE] = {"file", PARAM_TEXT, .help = "a path; quote it if it has spaces"},
	[P_TOPIC] = {"topic", PARAM_TEXT, .help = "a topic, a command's first word, or all"},
	[P_BEHIND] = {"behind", PARAM_NUMBER, .help = "slots before the next to be polled", 0,
		      INT32_MAX, 8},
	[P_AHEAD] = {"ahead", PARAM_NUMBER, .help = "slots from it on; default all that wait", 0,
		     INT32_MAX},
	[P_ALL] = {"all", PARAM_FLAG, .help = "the whole ring"},
	[P_FIELDS] = {"fields", PARAM_FLAG, .help = "each slot's bytes and fields too"},
	[P_NONZERO] = {"nonzero", PARAM_FLAG, .help = "leave out the counters that are 0"},
};

void
values_reset(struct value values[PARAM_COUNT])
{
	for (unsigned int i = 0; i < PARAM_COUNT; i++)
		values[i] = (struct value){.number = params[i].usual};
}

const char *
param_choice(const struct param *param, unsigned int i, char word[MAX_WORD])
{
	strlcpy(word, param->choice(i), MAX_WORD);
	for (char *c = word; *c != '\0'; c++)
		*c = *c == ' ' ? '_' : (char)tolower((unsigned char)*c);
	return word;
}

const char *
param_range(const struct param *param, char *text, size_t size)
{
	char word[MAX_WORD];

	*text = '\0';
	switch (param->type) {
	case PARAM_NUMBER:
		snprintf(text, size, "a number from %" PRIu64 " to %" PRIu64, param->least,
			 param->most);
		break;
	case PARAM_SECONDS:
		snprintf(text, size, "seconds, such as 2, 0.5 or 500ms, up to a year");
		break;
	case PARAM_PERCENT:
		snprintf(text, size, "a percentage from 0 to 100");
		break;
	case PARAM_CHOICE:
		for (unsigned int i = param->least; i <= param->most; i++) {
			if (i > param->least)
				strlcat(text, i < param->most ? ", " : " or ", size);
			strlcat(text, param_choice(param, i, word), size);
		}
		break;
	case PARAM_OBJECT:
		snprintf(text, size, "a number from 'show %s'%s%s", param->table->listing,
			 param->no_object != NULL ? ", or " : "",
			 param->no_object != NULL ? param->no_object : "");
		break;
	case PARAM_TEXT:
		snprintf(text, size, "some text");
		break;
	case PARAM_FLAG:
		break;
	}
	return text;
}

static bool
parse_real(const struct param *param, const char *text, double *real)
{
	/* strtod() alone would also take signs, exponents, "inf" and "nan". */
	const char *unit = text + strspn(text, "0123456789.");
	char *end;

	*real = strtod(text, &end);
	if (end != unit || end == text)
		return false;
	if (param->type == PARAM_SECONDS && strcasecmp(unit, "ms") == 0)
		*real /= MS_PER_S;
	else if (*unit != '\0' && strcasecmp(unit, param->type == PARAM_SECONDS ? "s" : "%") != 0)
		return false;
	return *real <= (double)param->most;
}

static bool
parse_choice(const struct param *param, const char *text, uint64_t *choice)
{
	char word[MAX_WORD];

	for (*choice = param->least; *choice <= param->most; ++*choice)
		if (strcasecmp(text, param_choice(param, *choice, word)) == 0)
			return true;
	return false;
}

static bool
parse(const struct param *param, const char *text, struct value *value)
{
	switch (param->type) {
	case PARAM_NUMBER:
		return app_parse_number(text, param->kilo != 0 ? param->kilo : KI, param->least,
					param->most, &value->number);
	case PARAM_SECONDS:
	case PARAM_PERCENT:
		return parse_real(param, text, &value->real);
	case PARAM_CHOICE:
		return parse_choice(param, text, &value->number);
	case PARAM_OBJECT:
		return (param->no_object != NULL && strcasecmp(text, param->no_object) == 0) ||
		       app_parse_number(text, KI, 0, UINT32_MAX, &value->number);
	default:
		return *text != '\0';
	}
}

bool
param_parse(const struct param *param, const char *name, const char *text, struct value *value,
	    char fault[MAX_FAULT_TEXT])
{
	char range[MAX_FAULT_TEXT * 3 / 4];

	*value = (struct value){.given = true, .text = text};
	if (!parse(param, text, value)) {
		snprintf(fault, MAX_FAULT_TEXT, "%.40s takes %s, not '%.100s'", name,
			 param_range(param, range, sizeof(range)), text);
		return false;
	}
	if (param->type != PARAM_OBJECT || isalpha((unsigned char)*text))
		return true;
	value->object = table_get(param->table, value->number);
	if (value->object == NULL)
		snprintf(fault, MAX_FAULT_TEXT, "there is no %s %.100s; see 'show %s'",
			 param->table->noun, text, param->table->listing);
	return value->object != NULL;
}
