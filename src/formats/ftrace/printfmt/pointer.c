#include "formats/ftrace/printfmt/pointer.h"

#include "base/text/digits.h"

#include <inttypes.h>

enum { FAMILY_IPV4 = 2, FAMILY_IPV6 = 10 };

#define HEX_BYTES_LIMIT 64
#define FIRST_INTERNAL_ERROR 512
#define LAST_ERROR 4095

static char letter_at(struct kt_span suffix, size_t at)
{
    return (char)(at < suffix.size ? suffix.data[at] : '\0');
}

static bool has_letter(struct kt_span suffix, char letter)
{
    return suffix.size && memchr(suffix.data, letter, suffix.size);
}

static void put_symbol(struct kt_ftrace *ftrace, char form, uint64_t address, struct kt_buffer *out)
{
    /* A return address may lie just past the end of the function that made the call. */
    unsigned back = form == 'B';
    struct kt_symbol symbol;
    if (!address || !kt_symbols_find(kt_ftrace_symbols(ftrace), address - back, &symbol)) {
        kt_put_text(out, "0x");
        kt_put_hex(out, address, 1);
        return;
    }
    kt_put_span(out, symbol.name);
    if (form != 's' && form != 'f')
        kt_put_format(out, "+0x%" PRIx64 "/0x%" PRIx64, symbol.offset + back,
                      kt_narrow(symbol.size, ftrace->long_size, false));
    if (symbol.module.size)
        kt_put_format(out, " [%.*s]", (int)symbol.module.size, symbol.module.data);
}

/* Each list counts up from its first error; "-" is a number with no name. */
static const char error_names[] =
    "PERM NOENT SRCH INTR IO NXIO 2BIG NOEXEC BADF CHILD AGAIN NOMEM ACCES FAULT NOTBLK BUSY EXIST XDEV NODEV "
    "NOTDIR ISDIR INVAL NFILE MFILE NOTTY TXTBSY FBIG NOSPC SPIPE ROFS MLINK PIPE DOM RANGE DEADLK NAMETOOLONG "
    "NOLCK NOSYS NOTEMPTY LOOP - NOMSG IDRM CHRNG L2NSYNC L3HLT L3RST LNRNG UNATCH NOCSI L2HLT BADE BADR XFULL "
    "NOANO BADRQC BADSLT - BFONT NOSTR NODATA TIME NOSR NONET NOPKG REMOTE NOLINK ADV SRMNT COMM PROTO MULTIHOP "
    "DOTDOT BADMSG OVERFLOW NOTUNIQ BADFD REMCHG LIBACC LIBBAD LIBSCN LIBMAX LIBEXEC ILSEQ RESTART STRPIPE USERS "
    "NOTSOCK DESTADDRREQ MSGSIZE PROTOTYPE NOPROTOOPT PROTONOSUPPORT SOCKTNOSUPPORT OPNOTSUPP PFNOSUPPORT "
    "AFNOSUPPORT ADDRINUSE ADDRNOTAVAIL NETDOWN NETUNREACH NETRESET CONNABORTED CONNRESET NOBUFS ISCONN NOTCONN "
    "SHUTDOWN TOOMANYREFS TIMEDOUT CONNREFUSED HOSTDOWN HOSTUNREACH ALREADY INPROGRESS STALE UCLEAN NOTNAM NAVAIL "
    "ISNAM REMOTEIO DQUOT NOMEDIUM MEDIUMTYPE CANCELED NOKEY KEYEXPIRED KEYREVOKED KEYREJECTED OWNERDEAD "
    "NOTRECOVERABLE RFKILL HWPOISON";
static const char internal_error_names[] =
    "RESTARTSYS RESTARTNOINTR RESTARTNOHAND NOIOCTLCMD RESTART_RESTARTBLOCK PROBE_DEFER OPENSTALE NOPARAM - "
    "BADHANDLE NOTSYNC BADCOOKIE NOTSUPP TOOSMALL SERVERFAULT BADTYPE JUKEBOX IOCBQUEUED RECALLCONFLICT";

static void put_error(const struct kt_ftrace *ftrace, uint64_t address, struct kt_buffer *out)
{
    uint64_t number = -kt_narrow(address, ftrace->long_size, true);
    if (number == 0 || number > LAST_ERROR) {
        kt_put_hex(out, address, 2 * ftrace->long_size);
        return;
    }
    bool internal = number >= FIRST_INTERNAL_ERROR;
    struct kt_span rest = kt_span_of(internal ? internal_error_names : error_names), name = {0};
    for (uint64_t at = internal ? FIRST_INTERNAL_ERROR : 1; at <= number; at++)
        name = kt_span_cut(&rest, ' ');
    if (name.size > 1)
        kt_put_format(out, "-E%.*s", (int)name.size, name.data);
    else
        kt_put_format(out, "-%" PRIu64, number);
}

static void put_mac(struct kt_span suffix, const uint8_t *bytes, struct kt_buffer *out)
{
    for (size_t i = 0; i < 6; i++) {
        if (i && suffix.data[0] == 'M')
            kt_put_char(out, letter_at(suffix, 1) == 'F' ? '-' : ':');
        kt_put_hex(out, bytes[letter_at(suffix, 1) == 'R' ? 5 - i : i], 2);
    }
}

static void put_ipv4(const uint8_t *bytes, bool padded, bool reversed, struct kt_buffer *out)
{
    for (size_t i = 0; i < 4; i++)
        kt_put_format(out, "%s%0*u", i ? "." : "", padded ? 3 : 1, bytes[reversed ? 3 - i : i]);
}

static bool is_reversed(const struct kt_ftrace *ftrace, struct kt_span options)
{
    return has_letter(options, 'l') || (has_letter(options, 'h') && !ftrace->big_endian);
}

static void put_short_ipv6(const uint8_t *bytes, struct kt_buffer *out)
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff};
    bool isatap = (kt_load32(bytes + 8, true) | 0x02000000) == 0x02005efe;
    bool ends_in_ipv4 = isatap || memcmp(bytes, mapped, sizeof(mapped)) == 0;
    size_t groups = ends_in_ipv4 ? 6 : 8, gap = groups, longest = 1;
    for (size_t i = 0, run = 0; i < groups; i++) {
        run = kt_load16(bytes + 2 * i, true) ? 0 : run + 1;
        if (run > longest) {
            longest = run;
            gap = i + 1 - run;
        }
    }
    const char *separator = "";
    for (size_t i = 0; i < groups; i += i == gap ? longest : 1) {
        kt_put_text(out, i == gap ? "::" : separator);
        if (i != gap)
            kt_put_hex(out, kt_load16(bytes + 2 * i, true), 1);
        separator = i == gap ? "" : ":";
    }
    if (ends_in_ipv4) {
        kt_put_text(out, separator);
        put_ipv4(bytes + 12, false, false, out);
    }
}

static void put_ipv6(struct kt_span suffix, const uint8_t *bytes, struct kt_buffer *out)
{
    if (suffix.data[0] == 'I' && has_letter(suffix, 'c')) {
        put_short_ipv6(bytes, out);
        return;
    }
    for (size_t i = 0; i < 8; i++) {
        if (i && suffix.data[0] == 'I')
            kt_put_char(out, ':');
        kt_put_hex(out, kt_load16(bytes + 2 * i, true), 4);
    }
}

static bool put_socket_address(const struct kt_ftrace *ftrace, struct kt_span suffix, struct kt_span memory,
                               struct kt_buffer *out)
{
    const uint8_t *bytes = (const uint8_t *)memory.data;
    if (memory.size < 2)
        return false;
    unsigned family = kt_load16(bytes, ftrace->big_endian);
    bool port = has_letter(suffix, 'p'), flow = has_letter(suffix, 'f'), scope = has_letter(suffix, 's');
    if (family != FAMILY_IPV4 && family != FAMILY_IPV6) {
        kt_put_text(out, "(einval)");
        return true;
    }
    if (memory.size < (family == FAMILY_IPV4 ? 8U : scope ? 28U : 24U))
        return false;
    if (family == FAMILY_IPV4) {
        put_ipv4(bytes + 4, suffix.data[0] == 'i', is_reversed(ftrace, suffix), out);
    } else {
        kt_put_text(out, port || flow || scope ? "[" : "");
        put_ipv6(suffix, bytes + 8, out);
        kt_put_text(out, port || flow || scope ? "]" : "");
    }
    if (port)
        kt_put_format(out, ":%u", kt_load16(bytes + 2, true));
    if (flow && family == FAMILY_IPV6)
        kt_put_format(out, "/%u", kt_load32(bytes + 4, true) & 0x0fffffff);
    if (scope && family == FAMILY_IPV6)
        kt_put_format(out, "%%%u", kt_load32(bytes + 24, ftrace->big_endian));
    return true;
}

static bool put_network_address(const struct kt_ftrace *ftrace, struct kt_span suffix, struct kt_span memory,
                                struct kt_buffer *out)
{
    const uint8_t *bytes = (const uint8_t *)memory.data;
    char version = letter_at(suffix, 1);
    if (version == '4' && memory.size >= 4)
        put_ipv4(bytes, suffix.data[0] == 'i',
                 is_reversed(ftrace, (struct kt_span){suffix.data, KT_MIN(suffix.size, 3)}), out);
    else if (version == '6' && memory.size >= 16)
        put_ipv6(suffix, bytes, out);
    else
        return version == 'S' && put_socket_address(ftrace, suffix, memory, out);
    return true;
}

static void put_uuid(char form, const uint8_t *bytes, struct kt_buffer *out)
{
    static const uint8_t little_order[8] = {3, 2, 1, 0, 5, 4, 7, 6};
    for (size_t i = 0; i < 16; i++) {
        uint8_t byte = bytes[i < 8 && (form | 0x20) == 'l' ? little_order[i] : i];
        kt_put_text(out, i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "");
        kt_put_format(out, form == 'B' || form == 'L' ? "%02X" : "%02x", byte);
    }
}

static bool holds_bits(const struct kt_ftrace *ftrace, struct kt_span map, size_t bits)
{
    return bits <= map.size / ftrace->long_size * ftrace->long_size * 8;
}

/* The 32 bits that hold bit number `bit`. */
static uint32_t bit_group(const struct kt_ftrace *ftrace, struct kt_span map, size_t bit)
{
    size_t word_bits = (size_t)8 * ftrace->long_size;
    uint64_t word =
        kt_load(map.data + bit / word_bits * ftrace->long_size, ftrace->long_size, ftrace->big_endian);
    return (uint32_t)(word >> (bit % word_bits / 32 * 32));
}

bool kt_put_bitmap(const struct kt_ftrace *ftrace, struct kt_span map, size_t bits, struct kt_buffer *out)
{
    if (!holds_bits(ftrace, map, bits))
        return false;
    while (bits) {
        unsigned taken = (unsigned)((bits - 1) % 32 + 1);
        bits -= taken;
        kt_put_hex(out, bit_group(ftrace, map, bits) & (UINT32_MAX >> (32 - taken)), (taken + 3) / 4);
        kt_put_text(out, bits ? "," : "");
    }
    return true;
}

static bool put_bit_list(const struct kt_ftrace *ftrace, struct kt_span map, size_t bits,
                         struct kt_buffer *out)
{
    if (!holds_bits(ftrace, map, bits))
        return false;
    const char *separator = "";
    for (size_t bit = 0; bit < bits; bit++) {
        size_t first = bit;
        while (bit < bits && (bit_group(ftrace, map, bit) >> bit % 32 & 1))
            bit++;
        if (bit == first)
            continue;
        kt_put_format(out, "%s%zu", separator, first);
        if (bit > first + 1)
            kt_put_format(out, "-%zu", bit - 1);
        separator = ",";
    }
    return true;
}

static bool put_sized(const struct kt_ftrace *ftrace, struct kt_span suffix, int32_t length,
                      struct kt_span memory, struct kt_buffer *out)
{
    char option = letter_at(suffix, 1);
    if (suffix.data[0] == 'b')
        return (option == 'l' ? put_bit_list : kt_put_bitmap)(ftrace, memory, (size_t)KT_MAX(length, 0), out);
    size_t size = length < 0 ? 1 : KT_MIN((size_t)length, HEX_BYTES_LIMIT);
    if (size > memory.size)
        return false;
    kt_put_hex_bytes(out, memory.data, size,
                     (char)(option == 'C'   ? ':'
                            : option == 'D' ? '-'
                            : option == 'N' ? 0
                                            : ' '));
    return true;
}

static bool put_pointed_to(const struct kt_ftrace *ftrace, struct kt_span suffix, struct kt_span memory,
                           struct kt_buffer *out)
{
    char form = suffix.data[0];
    if ((form | 0x20) == 'i')
        return put_network_address(ftrace, suffix, memory, out);
    if ((form | 0x20) == 'm' && memory.size >= 6) {
        put_mac(suffix, (const uint8_t *)memory.data, out);
    } else if (form == 'U' && memory.size >= 16) {
        put_uuid(letter_at(suffix, 1), (const uint8_t *)memory.data, out);
    } else if (form == 'a' && memory.size >= 4) {
        /* A physical address may be wider than a long; the field that holds it knows. */
        unsigned size = memory.size >= 8 ? 8 : 4;
        kt_put_text(out, "0x");
        kt_put_hex(out, kt_load(memory.data, size, ftrace->big_endian), 2 * size);
    } else {
        return false;
    }
    return true;
}

bool kt_put_pointer(struct kt_ftrace *ftrace, struct kt_span suffix, int32_t *width,
                    struct kt_print_operand value, struct kt_buffer *out)
{
    char form = suffix.data[0];
    int32_t length = *width;
    if (form == 'h' || form == 'b')
        *width = -1;
    if (value.state == KT_OPERAND_MEMORY)
        return form == 'h' || form == 'b' ? put_sized(ftrace, suffix, length, value.memory, out)
                                          : put_pointed_to(ftrace, suffix, value.memory, out);
    if (value.state != KT_OPERAND_NUMBER)
        return false;
    uint64_t address = kt_narrow(value.bits, ftrace->long_size, false);
    if (strchr("sSfFB", form))
        put_symbol(ftrace, form, address, out);
    else if (form == 'e')
        put_error(ftrace, address, out);
    else if (!strchr("abCdDEgGhiImMNOrRtUV4", form))
        kt_put_hex(out, address, 2 * ftrace->long_size);
    else if (!address)
        kt_put_text(out, "(null)");
    else
        return false;
    return true;
}
