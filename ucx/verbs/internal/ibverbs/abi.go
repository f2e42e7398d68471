package ibverbs

// The structures and constants of <infiniband/verbs.h>, on 64-bit systems. A field's tag is its
// name in C, and TestLayoutsMatchTheHeader checks its offset and size. Structures that the library
// allocates are declared only as far as they are read. Addresses are integers, so whoever
// stores one of Go's must keep its memory alive, and off the stack.

type device struct {
	_         [20]byte
	transport int32    `c:"transport_type"`
	name      [64]byte `c:"name"`
}

type deviceContext struct {
	_           [96]byte
	pollCQ      uintptr `c:"ops.poll_cq"`
	notifyCQ    uintptr `c:"ops.req_notify_cq"`
	_           [56]byte
	postSRQRecv uintptr `c:"ops.post_srq_recv"`
	_           [32]byte
	postSend    uintptr `c:"ops.post_send"`
	postRecv    uintptr `c:"ops.post_recv"`
}

type completionChannel struct {
	_  uintptr
	fd int32 `c:"fd"`
}

type memoryRegion struct {
	_         [36]byte
	localKey  uint32 `c:"lkey"`
	remoteKey uint32 `c:"rkey"`
}

type queuePairHead struct {
	_      [52]byte
	number uint32 `c:"qp_num"`
}

type deviceAttr struct {
	_             [18]uint64
	maxReadsIn    int32 `c:"max_qp_rd_atom"`
	_             [2]int32
	maxReadsOut   int32 `c:"max_qp_init_rd_atom"`
	_             int32
	atomics       int32 `c:"atomic_cap"`
	_             [11]int32
	sharedQueues  int32 `c:"max_srq"`
	_             [11]byte
	physicalPorts uint8 `c:"phys_port_cnt"`
}

type portAttr struct {
	state int32 `c:"state"`
	_     int32
	mtu   int32 `c:"active_mtu"`
	gids  int32 `c:"gid_tbl_len"`
	_     [18]byte
	lid   uint16 `c:"lid"`
	_     [7]byte
	width uint8 `c:"active_width"`
	speed uint8 `c:"active_speed"`
	_     [2]uint8
	flags uint8 `c:"flags"`
	_     uint16
	_     uint16
	_     uint32 // later versions of the header have more
}

type gidEntry struct {
	gid       [16]byte `c:"gid"`
	index     uint32   `c:"gid_index"`
	port      uint32   `c:"port_num"`
	protocol  uint32   `c:"gid_type"`
	netDevice uint32   `c:"ndev_ifindex"`
}

type addressAttr struct {
	_            [0]uint64
	gid          [16]byte `c:"grh.dgid"`
	_            uint32
	sourceGID    uint8 `c:"grh.sgid_index"`
	hopLimit     uint8 `c:"grh.hop_limit"`
	trafficClass uint8 `c:"grh.traffic_class"`
	_            uint8
	lid          uint16 `c:"dlid"`
	_            [3]uint8
	global       uint8 `c:"is_global"`
	port         uint8 `c:"port_num"`
}

type sharedQueueInit struct {
	_        uintptr
	depth    uint32 `c:"attr.max_wr"`
	segments uint32 `c:"attr.max_sge"`
	_        uint32
}

type queuePairInit struct {
	_            uintptr
	sendCQ       uintptr `c:"send_cq"`
	recvCQ       uintptr `c:"recv_cq"`
	shared       uintptr `c:"srq"`
	sendDepth    uint32  `c:"cap.max_send_wr"`
	recvDepth    uint32  `c:"cap.max_recv_wr"`
	sendSegments uint32  `c:"cap.max_send_sge"`
	recvSegments uint32  `c:"cap.max_recv_sge"`
	inline       uint32  `c:"cap.max_inline_data"`
	kind         uint32  `c:"qp_type"`
	signalAll    int32   `c:"sq_sig_all"`
}

type queuePairAttr struct {
	state        uint32 `c:"qp_state"`
	_            uint32
	mtu          uint32 `c:"path_mtu"`
	_            uint32
	queueKey     uint32 `c:"qkey"`
	recvSequence uint32 `c:"rq_psn"`
	sendSequence uint32 `c:"sq_psn"`
	peer         uint32 `c:"dest_qp_num"`
	access       uint32 `c:"qp_access_flags"`
	_            [5]uint32
	address      addressAttr `c:"ah_attr"`
	_            addressAttr
	_            [6]uint8
	maxReadsOut  uint8 `c:"max_rd_atomic"`
	maxReadsIn   uint8 `c:"max_dest_rd_atomic"`
	notReadyWait uint8 `c:"min_rnr_timer"`
	port         uint8 `c:"port_num"`
	timeout      uint8 `c:"timeout"`
	retries      uint8 `c:"retry_cnt"`
	notReadyTry  uint8 `c:"rnr_retry"`
	_            [3]uint8
	_            uint32
}

type segment struct {
	address uintptr `c:"addr"`
	length  uint32  `c:"length"`
	key     uint32  `c:"lkey"`
}

type sendRequest struct {
	id       uint64 `c:"wr_id"`
	_        uintptr
	segments uintptr `c:"sg_list"`
	count    int32   `c:"num_sge"`
	opcode   uint32  `c:"opcode"`
	flags    uint32  `c:"send_flags"`
	_        uint32
	// The union's members: see remoteTarget, atomicTarget and datagramTarget.
	target [4]uint64 `c:"wr"`
	_      [7]uint64
}

// The members of sendRequest.target. Every supported processor is little-endian.

func remoteTarget(address uint64, key uint32) [4]uint64 { return [4]uint64{address, uint64(key)} }

func atomicTarget(address, compareOrAdd, swap uint64, key uint32) [4]uint64 {
	return [4]uint64{address, compareOrAdd, swap, uint64(key)}
}

func datagramTarget(handle uintptr, queuePair, queueKey uint32) [4]uint64 {
	return [4]uint64{uint64(handle), uint64(queuePair) | uint64(queueKey)<<32}
}

type recvRequest struct {
	id       uint64 `c:"wr_id"`
	_        uintptr
	segments uintptr `c:"sg_list"`
	count    int32   `c:"num_sge"`
}

const (
	transportIB   = 0 // which RoCE has too
	portActive    = 4
	needsGRH      = 1
	forkUnneeded  = 2
	reliable      = 2
	unreliable    = 4
	sendInline    = 8
	retryForEver  = 7
	stateInit     = 1
	stateReceives = 2
	stateSends    = 3
	stateError    = 6
)

// The fields of a queuePairAttr that are to be set.
const (
	setState        = 1 << 0
	setAccess       = 1 << 3
	setPartition    = 1 << 4
	setPort         = 1 << 5
	setQueueKey     = 1 << 6
	setAddress      = 1 << 7
	setMTU          = 1 << 8
	setTimeout      = 1 << 9
	setRetries      = 1 << 10
	setNotReadyTry  = 1 << 11
	setRecvSequence = 1 << 12
	setMaxReadsOut  = 1 << 13
	setNotReadyWait = 1 << 15
	setSendSequence = 1 << 16
	setMaxReadsIn   = 1 << 17
	setPeer         = 1 << 20
)
