/* SPDX-License-Identifier: BSD-3-Clause */
/* The NVMe half of the target. A function that returns a status has checked all that it uses. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include <rte_cycles.h>

#include "target.h"

#define NAMESPACE 1
#define LOG2_BLOCK_BYTES 9
#define LOG2_MAX_PAGES 5
#define KEEP_ALIVE_GRACE_MS 1000

/* All that the lcores share, besides the disk. */
static atomic_bool controllers[NVME_LAST_CONTROLLER + 1];
static atomic_uint controllers_made;

bool
controller_exists(uint16_t controller)
{
	return controller <= NVME_LAST_CONTROLLER && controllers[controller];
}

/* Numbers go round, so that the queues of a controller that has gone do not join the next. */
static uint16_t
controller_create(void)
{
	uint16_t controller = controllers_made++ % NVME_LAST_CONTROLLER + 1;

	return atomic_exchange(&controllers[controller], true) ? 0 : controller;
}

void
controller_destroy(uint16_t controller)
{
	controllers[controller] = false;
}

static enum nvme_status
transfer(struct request *request, enum step step, struct rdmadev_mr *mr, void *at, uint32_t bytes)
{
	const struct nvme_sgl *sgl = &request->capsule.command.sgl;
	bool keyed = sgl->type == NVME_SGL_KEYED || sgl->type == NVME_SGL_KEYED_ONCE;

	if (!keyed && (sgl->type != NVME_SGL_IN_CAPSULE || step != STEP_FETCH))
		return NVME_BAD_SGL_TYPE;
	if (sgl->length != bytes)
		return NVME_BAD_SGL_LENGTH;
	request->step = step;
	request->payload = rdmadev_mr_sge(mr, at, bytes);
	return NVME_SUCCESS;
}

static enum nvme_status
start_io(const struct disk *disk, struct request *request)
{
	const struct nvme_command *command = &request->capsule.command;
	uint64_t first = command->io.first_block, blocks = disk->size >> LOG2_BLOCK_BYTES;
	uint32_t count = command->io.more_blocks + 1u;

	if (command->opcode > NVME_READ)
		return NVME_BAD_OPCODE;
	if (command->opcode == NVME_FLUSH)
		return NVME_SUCCESS;
	if (command->namespace_id != NAMESPACE)
		return NVME_BAD_NAMESPACE;
	if (count << LOG2_BLOCK_BYTES > NVME_PAGE << LOG2_MAX_PAGES)
		return NVME_BAD_FIELD;
	if (first > blocks || count > blocks - first)
		return NVME_BAD_BLOCK_RANGE;
	return transfer(request, command->opcode == NVME_WRITE ? STEP_FETCH : STEP_DELIVER,
			disk->mr, disk->bytes + (first << LOG2_BLOCK_BYTES),
			count << LOG2_BLOCK_BYTES);
}

/* NVMe's text is padded with spaces. */
static void
put_text(char *field, size_t size, const char *text)
{
	for (size_t i = 0; i < size; i++)
		field[i] = (char)(*text != '\0' ? *text++ : ' ');
}

static void
describe_controller(const struct queue *queue, uint8_t *data)
{
	struct nvme_controller_page page = {
		.sharing = NVME_MANY_CONTROLLERS,
		.log2_max_pages = LOG2_MAX_PAGES,
		.controller = queue->controller,
		.version = NVME_VERSION,
		.keep_alive_tenths = KEEP_ALIVE_GRACE_MS / 100,
		.command_sizes = NVME_COMMANDS_OF_64,
		.response_sizes = NVME_RESPONSES_OF_16,
		.max_commands = QUEUE_DEPTH,
		.namespaces = 1,
		.sgl_support = NVME_SGLS_KEYED_AND_IN_CAPSULE,
		.subsystem = SUBSYSTEM,
		.command_capsule_units =
			(sizeof(struct nvme_command) + NVME_PAGE) / NVME_CAPSULE_UNIT,
		.response_capsule_units = sizeof(struct nvme_response) / NVME_CAPSULE_UNIT,
		.max_sgls = 1,
	};
	char serial[sizeof(page.serial)];

	snprintf(serial, sizeof(serial), "%016" PRIx64, queue->worker->disk->guid[0]);
	put_text(page.serial, sizeof(page.serial), serial);
	put_text(page.model, sizeof(page.model), "rdmadev RAM disk");
	put_text(page.firmware, sizeof(page.firmware), "1");
	memcpy(data, &page, sizeof(page));
}

static void
describe_namespace(const struct disk *disk, uint8_t *data)
{
	uint64_t blocks = disk->size >> LOG2_BLOCK_BYTES;
	struct nvme_namespace_page page = {
		.blocks = blocks,
		.capacity = blocks,
		.used = blocks,
		.shared = true,
		.guid = {disk->guid[0], disk->guid[1]},
		.log2_block_bytes = LOG2_BLOCK_BYTES,
	};

	memcpy(data, &page, sizeof(page));
}

static enum nvme_status
identify(const struct queue *queue, struct request *request)
{
	const struct nvme_command *command = &request->capsule.command;
	uint8_t *data = memset(request->capsule.data, 0, NVME_PAGE);

	switch (command->admin.subject) {
	case NVME_IDENTIFY_CONTROLLER:
		describe_controller(queue, data);
		break;
	case NVME_IDENTIFY_NAMESPACE:
		if (command->namespace_id != NAMESPACE)
			return NVME_BAD_NAMESPACE;
		describe_namespace(queue->worker->disk, data);
		break;
	case NVME_IDENTIFY_NAMESPACE_LIST:
		data[0] = command->namespace_id < NAMESPACE ? NAMESPACE : 0;
		break;
	case NVME_IDENTIFY_NAMESPACE_NAMES:
	case NVME_IDENTIFY_COMMAND_SET:
		break;
	default:
		return NVME_BAD_FIELD;
	}
	return transfer(request, STEP_DELIVER, queue->worker->mr, data, NVME_PAGE);
}

/* The three logs that every controller must have, all empty. */
static enum nvme_status
get_log(const struct queue *queue, struct request *request)
{
	const struct nvme_command *command = &request->capsule.command;
	uint32_t bytes = (command->admin.more_words + 1u) * sizeof(uint32_t);

	if (command->admin.subject < NVME_LOG_ERRORS || command->admin.subject > NVME_LOG_FIRMWARE)
		return NVME_BAD_LOG;
	if (bytes > NVME_PAGE)
		return NVME_BAD_FIELD;
	memset(request->capsule.data, 0, bytes);
	return transfer(request, STEP_DELIVER, queue->worker->mr, request->capsule.data, bytes);
}

static enum nvme_status
start_admin(const struct queue *queue, struct request *request)
{
	const struct nvme_command *command = &request->capsule.command;

	switch (command->opcode) {
	case NVME_IDENTIFY:
		return identify(queue, request);
	case NVME_GET_LOG:
		return get_log(queue, request);
	case NVME_SET_FEATURE:
		if (command->admin.subject != NVME_FEATURE_QUEUES)
			return NVME_BAD_FIELD;
		/* Submission queues and completion queues, each less one. */
		request->response.result = (MAX_IO_QUEUES - 1) << 16 | (MAX_IO_QUEUES - 1);
		return NVME_SUCCESS;
	case NVME_ABORT:
		request->response.result = NVME_NOT_ABORTED;
		return NVME_SUCCESS;
	case NVME_AWAIT_EVENT:
		request->step = STEP_NO_ANSWER;
		return NVME_SUCCESS;
	case NVME_KEEP_ALIVE:
		return NVME_SUCCESS;
	default:
		return NVME_BAD_OPCODE;
	}
}

static enum nvme_status
get_property(const struct queue *queue, uint32_t offset, uint64_t *value)
{
	switch (offset) {
	case NVME_CAPABILITIES:
		*value = NVME_CAP_NVM_COMMANDS | NVME_CAP_TIMEOUT_15_S | (QUEUE_DEPTH - 1);
		return NVME_SUCCESS;
	case NVME_VERSION_PROPERTY:
		*value = NVME_VERSION;
		return NVME_SUCCESS;
	case NVME_CONFIGURATION:
		*value = queue->configuration;
		return NVME_SUCCESS;
	case NVME_STATUS:
		*value = (queue->configuration & NVME_CONFIG_ENABLE ? NVME_STATUS_READY : 0) |
			 (queue->configuration & NVME_CONFIG_SHUT_DOWN ? NVME_STATUS_SHUT_DOWN : 0);
		return NVME_SUCCESS;
	default:
		return NVME_BAD_FIELD;
	}
}

static enum nvme_status
start_property(struct queue *queue, struct request *request)
{
	const struct nvme_command *command = &request->capsule.command;

	if (queue->id == 0 && command->fabrics_type == NVME_GET_PROPERTY)
		return get_property(queue, command->property.offset, &request->response.result);
	if (queue->id != 0 || command->fabrics_type != NVME_SET_PROPERTY)
		return NVME_BAD_OPCODE;
	if (command->property.offset != NVME_CONFIGURATION)
		return NVME_BAD_FIELD;
	queue->configuration = (uint32_t)command->property.value;
	return NVME_SUCCESS;
}

static enum nvme_status
finish_connect(struct queue *queue, struct request *request)
{
	const struct nvme_command *command = &request->capsule.command;
	struct nvme_connect_data data;

	memcpy(&data, request->capsule.data, sizeof(data));
	if (queue->controller != 0)
		return NVME_BAD_SEQUENCE;
	if (command->connect.format != 0 || command->connect.queue_id != queue->id)
		return NVME_BAD_FIELD;
	if (strncmp(data.subsystem, SUBSYSTEM, sizeof(data.subsystem)) != 0) {
		warnx("%s: it asked for another subsystem than " SUBSYSTEM, queue->peer);
		request->response.result = NVME_BAD_CONNECT_DATA(subsystem);
		return NVME_BAD_CONNECT;
	}
	if (queue->id == 0 ? data.controller != NVME_ANY_CONTROLLER
			   : !controller_exists(data.controller)) {
		request->response.result = NVME_BAD_CONNECT_DATA(controller);
		return NVME_BAD_CONNECT;
	}
	queue->controller = queue->id == 0 ? controller_create() : data.controller;
	if (queue->controller == 0)
		return NVME_CONTROLLER_BUSY;
	queue->patience_ms = queue->id == 0 ? command->connect.keep_alive_ms : 0;
	if (queue->patience_ms != 0)
		queue->patience_ms += KEEP_ALIVE_GRACE_MS;
	request->response.result = queue->controller;
	return NVME_SUCCESS;
}

static enum nvme_status
dispatch(struct queue *queue, struct request *request)
{
	const struct nvme_command *command = &request->capsule.command;

	if (command->opcode == NVME_FABRICS && command->fabrics_type == NVME_CONNECT)
		return transfer(request, STEP_FETCH, queue->worker->mr, request->capsule.data,
				sizeof(struct nvme_connect_data));
	if (queue->controller == 0)
		return NVME_BAD_SEQUENCE;
	if (command->opcode == NVME_FABRICS)
		return start_property(queue, request);
	return queue->id == 0 ? start_admin(queue, request)
			      : start_io(queue->worker->disk, request);
}

static void
respond_with(struct request *request, enum nvme_status status)
{
	request->step = STEP_RESPOND;
	request->response.status = status == NVME_SUCCESS ? status : status | NVME_DO_NOT_RETRY;
}

void
command_resume(struct queue *queue, struct request *request)
{
	bool is_connect = request->capsule.command.opcode == NVME_FABRICS;

	respond_with(request, is_connect ? finish_connect(queue, request) : NVME_SUCCESS);
}

/* Small payloads come with their commands, which saves an RDMA read. */
static void
fetch_from_capsule(struct queue *queue, struct request *request, uint32_t data_bytes)
{
	const struct nvme_sgl *sgl = &request->capsule.command.sgl;

	if (sgl->address > data_bytes || sgl->length > data_bytes - sgl->address) {
		respond_with(request, NVME_BAD_SGL_OFFSET);
		return;
	}
	memmove((void *)(uintptr_t)request->payload.addr, &request->capsule.data[sgl->address],
		sgl->length);
	command_resume(queue, request);
}

void
command_start(struct queue *queue, struct request *request, uint32_t capsule_bytes)
{
	const struct nvme_command *command = &request->capsule.command;
	enum nvme_status status;

	if (capsule_bytes < sizeof(*command)) {
		request->step = STEP_NO_ANSWER;
		queue_close(queue, "it sent less than a command");
		return;
	}
	queue->heard_at = rte_rdtsc();
	queue->head = (queue->head + 1) % queue->depth;
	request->response = (struct nvme_response){
		.head = queue->head,
		.queue_id = queue->id,
		.command_id = command->id,
	};
	request->step = STEP_RESPOND;
	status = dispatch(queue, request);
	if (status != NVME_SUCCESS)
		respond_with(request, status);
	else if (request->step == STEP_FETCH && command->sgl.type == NVME_SGL_IN_CAPSULE)
		fetch_from_capsule(queue, request, capsule_bytes - sizeof(*command));
}
