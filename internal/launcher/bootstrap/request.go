package bootstrap

import "context"

// Manager is a Client whose launcher starts further processes and keeps names. That holds only if
// Job.Launcher is set.
type Manager interface {
	Client
	// Request returns the launcher's reply. If ctx ends first, the launcher still carries the request out.
	Request(ctx context.Context, r *Request) (Reply, error)
}

// Request asks the launcher for something. The launcher passes a Body on without reading it.
type Request struct {
	Op RequestOp
	// Programs are those to spawn. Dir is the caller's working directory.
	Programs []Program
	Dir      string
	// Key names a repair or one of the caller's spawns, or is the name of a service.
	Key string
	// Members are the launcher's numbers of the processes in a repair, by rank.
	Members []int
	Body    []byte
}

// RequestOp says what a Request is for.
type RequestOp uint8

const (
	// Spawn starts a job of the Programs. The reply is the Body of that job's Adopt.
	Spawn RequestOp = iota + 1
	// Adopt comes from rank 0 of a spawned job. The reply is the Body of the Spawn, or after the first
	// time empty. From a replacement it is that process's part in the Repair, and has the same reply.
	Adopt
	// Repair replaces the dead among the Members, once all the others have asked for it. The reply is
	// the Body of each member. One that gives none asks to be replaced itself.
	Repair
	// Publish, Unpublish and Lookup are the name service. The Body and the reply are a port's name.
	Publish
	Unpublish
	Lookup
	// Withdraw undoes the caller's Spawn with this Key, however far that has come. It has no reply.
	Withdraw
)

// Reply is the Bodies that answer a Request.
type Reply [][]byte

// Program is one part of a job to spawn.
type Program struct {
	Args  []string
	Count int
	// Self means the caller's own program, whatever Args[0] is called on other hosts.
	Self bool
	// Env holds NAME=value entries. Dir is the working directory, or empty for the caller's.
	Env []string
	Dir string
	// Hosts, a list as for gompirun --host, or Hostfile take the place of the job's free slots.
	Hosts, Hostfile string
}
