#include "record/kernel/exits.h"

#include <errno.h>
#include <linux/genetlink.h>
#include <linux/taskstats.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

/* For some thousands of reports, which wait until the next flush. */
#define QUEUE_SIZE (4 * (int)KT_MIB)

struct message {
    struct nlmsghdr header;
    struct genlmsghdr command;
    char attributes[2048];
};

static bool send_text(int fd, uint16_t family, uint8_t command, uint16_t attribute, const char *text)
{
    struct nlattr head = {(uint16_t)(NLA_HDRLEN + strlen(text) + 1), attribute};
    struct message message = {{.nlmsg_len = NLMSG_LENGTH(GENL_HDRLEN + NLA_ALIGN(head.nla_len)),
                               .nlmsg_type = family,
                               .nlmsg_flags = NLM_F_REQUEST},
                              {.cmd = command, .version = 1},
                              ""};
    memcpy(mempcpy(message.attributes, &head, sizeof(head)), text, strlen(text) + 1);
    return send(fd, &message, message.header.nlmsg_len, 0) >= 0;
}

/* False if no message waits. One that is not the kernel's, or is a refusal, has no attributes. */
static bool receive(int fd, struct message *message, struct kt_span *attributes)
{
    struct sockaddr_nl sender = {0};
    ssize_t size =
        recvfrom(fd, message, sizeof(*message), 0, (struct sockaddr *)&sender, &(socklen_t){sizeof(sender)});
    size_t start = offsetof(struct message, attributes);
    bool is_sound = size >= (ssize_t)start && !sender.nl_pid && message->header.nlmsg_type >= NLMSG_MIN_TYPE;
    *attributes = (struct kt_span){message->attributes, is_sound ? (size_t)size - start : 0};
    /* ENOBUFS says that some were dropped. The rest still wait. */
    return size >= 0 || errno == ENOBUFS;
}

static struct kt_span find_attribute(struct kt_span rest, uint16_t type)
{
    for (struct nlattr head; rest.size >= sizeof(head); rest = kt_span_from(rest, NLA_ALIGN(head.nla_len))) {
        memcpy(&head, rest.data, sizeof(head));
        if (head.nla_len < sizeof(head) || head.nla_len > rest.size)
            break;
        if ((head.nla_type & NLA_TYPE_MASK) == type)
            return (struct kt_span){rest.data + sizeof(head), head.nla_len - sizeof(head)};
    }
    return kt_span_of("");
}

void kt_exits_open(struct kt_exits *exits, uint32_t cpu_count)
{
    struct message answer;
    struct kt_span attributes = {0};
    *exits =
        (struct kt_exits){.fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_GENERIC)};
    if (exits->fd < 0)
        return;
    if (send_text(exits->fd, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME, TASKSTATS_GENL_NAME))
        receive(exits->fd, &answer, &attributes);
    struct kt_span family = find_attribute(attributes, CTRL_ATTR_FAMILY_ID);
    exits->family = family.size == sizeof(exits->family) ? kt_load16(family.data, KT_HOST_BIG_ENDIAN) : 0;
    snprintf(exits->cpus, sizeof(exits->cpus), "0-%u", cpu_count - 1);
    setsockopt(exits->fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){QUEUE_SIZE}, sizeof(int));
    exits->is_open = exits->family && send_text(exits->fd, exits->family, TASKSTATS_CMD_GET,
                                                TASKSTATS_CMD_ATTR_REGISTER_CPUMASK, exits->cpus);
    if (!exits->is_open)
        close(exits->fd);
}

void kt_exits_close(struct kt_exits *exits)
{
    if (!exits->is_open)
        return;
    send_text(exits->fd, exits->family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_DEREGISTER_CPUMASK,
              exits->cpus);
    close(exits->fd);
    exits->is_open = false;
}

bool kt_exits_next(const struct kt_exits *exits, struct kt_exit *ended)
{
    struct message message;
    for (struct kt_span attributes; exits->is_open && receive(exits->fd, &message, &attributes);) {
        struct kt_span task = find_attribute(attributes, TASKSTATS_TYPE_AGGR_PID),
                       pid = find_attribute(task, TASKSTATS_TYPE_PID),
                       bytes = find_attribute(task, TASKSTATS_TYPE_STATS);
        struct taskstats report = {0};
        memcpy(&report, bytes.data, KT_MIN(bytes.size, sizeof(report)));
        /* The pid comes twice, which shows whether the kernel's layout is the one that we were built with. */
        if (pid.size != 4 || report.ac_pid != kt_load32(pid.data, KT_HOST_BIG_ENDIAN))
            continue;
        *ended = (struct kt_exit){.pid = (int32_t)report.ac_pid, .policy = report.ac_sched};
#if TASKSTATS_VERSION >= 12
        ended->tgid = (int32_t)report.ac_tgid;
#endif
        return true;
    }
    return false;
}
