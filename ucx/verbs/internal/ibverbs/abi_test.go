package ibverbs

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// The C compiler checks each of this package's assumptions against the installed header.
func TestLayoutsMatchTheHeader(t *testing.T) {
	compiler := testenv.Program(t, "gcc")
	if _, err := os.Stat("/usr/include/infiniband/verbs.h"); err != nil {
		testenv.Missing(t, "libibverbs-dev is not installed")
	}
	source := []string{"#include <stddef.h>", "#include <infiniband/verbs.h>"}
	assert := func(format string, args ...any) {
		source = append(source, fmt.Sprintf("_Static_assert(%[1]s, %[1]q);", fmt.Sprintf(format, args...)))
	}
	field := func(structure, name string, offset, size uintptr) {
		assert("offsetof(struct %s, %s) == %d", structure, name, offset)
		assert("sizeof(((struct %s *)0)->%s) == %d", structure, name, size)
	}
	for _, s := range []struct {
		name string
		of   reflect.Type
		size string // how C's compares with Go's
	}{
		{"ibv_device", reflect.TypeFor[device](), ">="},
		{"ibv_context", reflect.TypeFor[deviceContext](), ">="},
		{"ibv_comp_channel", reflect.TypeFor[completionChannel](), ">="},
		{"ibv_mr", reflect.TypeFor[memoryRegion](), ">="},
		{"ibv_qp", reflect.TypeFor[queuePairHead](), ">="},
		{"ibv_port_attr", reflect.TypeFor[portAttr](), "<="},
		{"ibv_device_attr", reflect.TypeFor[deviceAttr](), "=="},
		{"ibv_gid_entry", reflect.TypeFor[gidEntry](), "=="},
		{"ibv_ah_attr", reflect.TypeFor[addressAttr](), "=="},
		{"ibv_srq_init_attr", reflect.TypeFor[sharedQueueInit](), "=="},
		{"ibv_qp_init_attr", reflect.TypeFor[queuePairInit](), "=="},
		{"ibv_qp_attr", reflect.TypeFor[queuePairAttr](), "=="},
		{"ibv_sge", reflect.TypeFor[segment](), "=="},
		{"ibv_send_wr", reflect.TypeFor[sendRequest](), "=="},
		{"ibv_recv_wr", reflect.TypeFor[recvRequest](), "=="},
		{"ibv_wc", reflect.TypeFor[card.Completion](), "=="},
	} {
		assert("sizeof(struct %s) %s %d", s.name, s.size, s.of.Size())
		for f := range s.of.Fields() {
			name := f.Tag.Get("c")
			if s.name == "ibv_wc" {
				name = map[string]string{"ID": "wr_id", "Status": "status", "Bytes": "byte_len", "QueuePair": "qp_num"}[f.Name]
			}
			if f.Name != "_" {
				field(s.name, name, f.Offset, f.Type.Size())
			}
		}
	}
	for _, member := range []struct {
		name         string
		offset, size uintptr
	}{
		{"rdma.remote_addr", 0, 8}, {"rdma.rkey", 8, 4},
		{"atomic.remote_addr", 0, 8}, {"atomic.compare_add", 8, 8}, {"atomic.swap", 16, 8}, {"atomic.rkey", 24, 4},
		{"ud.ah", 0, 8}, {"ud.remote_qpn", 8, 4}, {"ud.remote_qkey", 12, 4},
	} {
		field("ibv_send_wr", "wr."+member.name, unsafe.Offsetof(sendRequest{}.target)+member.offset, member.size)
	}
	assert("sizeof(struct ibv_grh) == %d", card.DatagramPadding)
	for name, value := range map[string]uint32{
		"TRANSPORT_IB": transportIB, "PORT_ACTIVE": portActive, "QPF_GRH_REQUIRED": needsGRH, "FORK_UNNEEDED": forkUnneeded,
		"QPT_RC": reliable, "QPT_UD": unreliable, "SEND_INLINE": sendInline, "ATOMIC_NONE": 0, "MTU_256": 1, "MTU_4096": 5,
		"QPS_INIT": stateInit, "QPS_RTR": stateReceives, "QPS_RTS": stateSends, "QPS_ERR": stateError,
		"QP_STATE": setState, "QP_ACCESS_FLAGS": setAccess, "QP_PKEY_INDEX": setPartition, "QP_PORT": setPort, "QP_QKEY": setQueueKey,
		"QP_AV": setAddress, "QP_PATH_MTU": setMTU, "QP_TIMEOUT": setTimeout, "QP_RETRY_CNT": setRetries, "QP_RNR_RETRY": setNotReadyTry,
		"QP_RQ_PSN": setRecvSequence, "QP_MAX_QP_RD_ATOMIC": setMaxReadsOut, "QP_MIN_RNR_TIMER": setNotReadyWait,
		"QP_SQ_PSN": setSendSequence, "QP_MAX_DEST_RD_ATOMIC": setMaxReadsIn, "QP_DEST_QPN": setPeer,
		"GID_TYPE_IB": uint32(card.InfiniBand), "GID_TYPE_ROCE_V1": uint32(card.RoCEv1), "GID_TYPE_ROCE_V2": uint32(card.RoCEv2),
		"ACCESS_LOCAL_WRITE": uint32(card.LocalWrite), "ACCESS_REMOTE_WRITE": uint32(card.RemoteWrite),
		"ACCESS_REMOTE_READ": uint32(card.RemoteRead), "ACCESS_REMOTE_ATOMIC": uint32(card.RemoteAtomic),
		"WR_RDMA_WRITE": uint32(card.Write), "WR_SEND": uint32(card.Send), "WR_RDMA_READ": uint32(card.Read),
		"WR_ATOMIC_CMP_AND_SWP": uint32(card.CompareSwap), "WR_ATOMIC_FETCH_AND_ADD": uint32(card.FetchAdd),
		"WC_SUCCESS": uint32(card.Success), "WC_LOC_PROT_ERR": uint32(card.LocalProtection), "WC_WR_FLUSH_ERR": uint32(card.Flushed),
		"WC_REM_ACCESS_ERR": uint32(card.RemoteAccess), "WC_RETRY_EXC_ERR": uint32(card.RetriesExceeded),
	} {
		assert("IBV_%s == %d", name, value)
	}
	compile := exec.Command(compiler, "-fsyntax-only", "-fno-diagnostics-show-caret", "-x", "c", "-")
	compile.Stdin = strings.NewReader(strings.Join(source, "\n"))
	if out, err := compile.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	if _, err := Load(); err != nil {
		t.Error(err)
	}
}
