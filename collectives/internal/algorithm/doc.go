// Package algorithm holds the collective algorithms, one to a file. Each turns a
// call into one rank's steps, as a [schedule.Plan].
//
// It owns the division of a message into chunks and the pattern of messages and
// signals. It may not move data, communicate or read the machine: package schedule
// runs the steps, and package collectives chooses the algorithm. Whatever another
// rank can observe of a plan must follow from what all ranks agree on.
//
// # Terms
//
//   - A block is one rank's data in a gather, scatter, all-to-all or reduce-scatter.
//   - A chunk is the unit in which a message is pipelined. If the collective has
//     blocks, a chunk holds one fragment of every block.
//   - A channel carries one chunk at a time, under a tag of its own. Chunk i uses
//     channel i mod channels, so that several chunks are in flight.
//   - A slot is the memory that holds a channel's current chunk.
//   - A leader is the rank that exchanges a channel's chunks with other nodes.
//   - A group is the ranks that an algorithm runs between, and they are its members:
//     the leaders of all nodes, one leader of each rack in a row, or the ranks of one node.
//   - A member's part is its portion of a chunk: the fragments of its ranks, or an
//     equal slice if the collective has no blocks.
//
// # Stages
//
// Most algorithms are hierarchical. Each chunk passes through three stages:
//
//  1. Fan-in: the ranks of a node gather or reduce it into a slot (intranode.go).
//  2. Exchange: the leaders run the algorithm between nodes (exchange.go).
//  3. Fan-out: the ranks of each node copy their results out (intranode.go).
//
// A flat algorithm treats each rank as a node, so that only the exchange remains.
// The direct algorithms (direct.go) are always flat and use no slots.
//
// # Costs
//
// Costs are those of one chunk of n bytes among p members, along the longest path.
// A message of n bytes takes α + nβ, reducing n bytes takes nγ, and a member can
// send and receive at the same time. lg is the logarithm to base 2.
package algorithm
