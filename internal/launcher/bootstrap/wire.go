package bootstrap

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/launcher/frame"
)

// What a rank and its agent agree on before the first message.
const (
	// TokenVariable is the environment variable that holds a rank's Token.
	TokenVariable = "GOMPI_AGENT"
	// AgentPurpose and AgentID are the agent's side of the auth handshake.
	AgentPurpose = "agent"
	AgentID      = -1
	// WireVersion changes whenever Message does so in a way that an older
	// program cannot ignore.
	WireVersion = 1
)

// InInit is the error with which a rank answers a query until it has a Listener.
const InInit = "it is in Init"

// ReducerFlag is the only argument of a gompirun that is to be a reducer.
const ReducerFlag = "--gompi-reducer"

// Token is what a process needs to join a job as a rank.
type Token struct {
	Rank    int
	Secret  [32]byte
	Address string // of the agent's Unix socket
}

// Encode gives the value of TokenVariable.
func (t Token) Encode() string {
	return strconv.Itoa(t.Rank) + ":" + hex.EncodeToString(t.Secret[:]) + ":" + t.Address
}

// ParseToken is the inverse of Encode.
func ParseToken(text string) (Token, error) {
	if parts := strings.SplitN(text, ":", 3); len(parts) == 3 {
		rank, rankErr := strconv.Atoi(parts[0])
		secret, secretErr := hex.DecodeString(parts[1])
		if rankErr == nil && secretErr == nil && rank >= 0 && len(secret) == len(Token{}.Secret) {
			return Token{Rank: rank, Secret: [32]byte(secret), Address: parts[2]}, nil
		}
	}
	return Token{}, fmt.Errorf("%s does not hold a value that gompirun set", TokenVariable)
}

// Kind says what a Message means, and which of its fields are in use.
type Kind uint8

// From the launcher or the agent to a rank.
const (
	KindWelcome    Kind = iota + 1 // Job; Code is WireVersion
	KindRefused                    // Text
	KindTable                      // each peer's Body of the fence that has ended; Code says where
	KindQuery                      // Seq, Topic, Body
	KindPeerFailed                 // Code is the peer, Text the cause
	KindNotice                     // Notice
	KindReply                      // Seq, and a Reply in Table or the error in Text
)

// From a rank to the launcher. The agent closes the connection once it has
// passed on KindAbort or KindFinalize, so a rank that waits for that knows
// that the launcher will hear of it before it hears of the rank's exit.
const (
	KindFence    Kind = iota + 32 // Body, from EncodePuts; Code is the highest form of KindTable that the rank reads
	KindAnswer                    // Seq, and Body or the error in Text
	KindReport                    // Topic, Body
	KindAbort                     // Code, Text
	KindFinalize                  // no fields
	KindNotify                    // Notice
	KindRequest                   // Seq, Request
)

// The forms of KindTable. A program or gompirun of the first release knows only the first.
const (
	TableAsList = iota // in Message.Table
	TableInBody        // a Table in Message.Body
	TableInFile        // a Table in the file whose descriptor has come with the message
)

// Message is one frame on the link between a rank and its agent. Fields are
// encoded by name, here and in Job and Notice, and a program may be older than
// its gompirun. So a field that is renamed needs a tag with its old name.
type Message struct {
	Kind    Kind
	Seq     uint64
	Code    int
	Topic   string
	Text    string
	Body    []byte
	Table   [][]byte
	Job     *Job
	Notice  *Notice `msgpack:"Note"`
	Request *Request
}

// EncodePuts packs what one rank put between two fences.
func EncodePuts(puts map[string][]byte) ([]byte, error) {
	if len(puts) == 0 {
		return nil, nil
	}
	return frame.Encode(&puts)
}

// DecodePuts is the inverse of EncodePuts.
func DecodePuts(body []byte) (map[string][]byte, error) {
	if len(body) == 0 {
		return nil, nil
	}
	puts, err := frame.Read[map[string][]byte](bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return *puts, nil
}
