// Code generated from methods.txt. DO NOT EDIT.

package wire

const IDConnectionStart MethodID = 10<<16 | 10

type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties Table
	Mechanisms       string
	Locales          string
}

func (*ConnectionStart) ID() MethodID { return IDConnectionStart }

func (m *ConnectionStart) fields(c *codec) {
	c.octet(&m.VersionMajor)
	c.octet(&m.VersionMinor)
	c.table(&m.ServerProperties)
	c.longString(&m.Mechanisms)
	c.longString(&m.Locales)
}

const IDConnectionStartOk MethodID = 10<<16 | 11

type ConnectionStartOk struct {
	ClientProperties Table
	Mechanism        string
	Response         string
	Locale           string
}

func (*ConnectionStartOk) ID() MethodID { return IDConnectionStartOk }

func (m *ConnectionStartOk) fields(c *codec) {
	c.table(&m.ClientProperties)
	c.shortString(&m.Mechanism)
	c.longString(&m.Response)
	c.shortString(&m.Locale)
}

const IDConnectionTune MethodID = 10<<16 | 30

type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTune) ID() MethodID { return IDConnectionTune }

func (m *ConnectionTune) fields(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

const IDConnectionTuneOk MethodID = 10<<16 | 31

type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTuneOk) ID() MethodID { return IDConnectionTuneOk }

func (m *ConnectionTuneOk) fields(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

const IDConnectionOpen MethodID = 10<<16 | 40

type ConnectionOpen struct {
	VirtualHost string
}

func (*ConnectionOpen) ID() MethodID { return IDConnectionOpen }

func (m *ConnectionOpen) fields(c *codec) {
	c.shortString(&m.VirtualHost)
	c.shortString(new(string))
	c.bits(new(bool))
}

const IDConnectionOpenOk MethodID = 10<<16 | 41

type ConnectionOpenOk struct {
}

func (*ConnectionOpenOk) ID() MethodID { return IDConnectionOpenOk }

func (m *ConnectionOpenOk) fields(c *codec) {
	c.shortString(new(string))
}

const IDConnectionClose MethodID = 10<<16 | 50

type ConnectionClose struct {
	Code  Code
	Text  string
	Cause MethodID
}

func (*ConnectionClose) ID() MethodID { return IDConnectionClose }

func (m *ConnectionClose) fields(c *codec) {
	number(c, &m.Code, 2)
	c.shortString(&m.Text)
	number(c, &m.Cause, 4)
}

const IDConnectionCloseOk MethodID = 10<<16 | 51

type ConnectionCloseOk struct {
}

func (*ConnectionCloseOk) ID() MethodID { return IDConnectionCloseOk }

func (m *ConnectionCloseOk) fields(c *codec) {
}

const IDConnectionBlocked MethodID = 10<<16 | 60

type ConnectionBlocked struct {
	Reason string
}

func (*ConnectionBlocked) ID() MethodID { return IDConnectionBlocked }

func (m *ConnectionBlocked) fields(c *codec) {
	c.shortString(&m.Reason)
}

const IDConnectionUnblocked MethodID = 10<<16 | 61

type ConnectionUnblocked struct {
}

func (*ConnectionUnblocked) ID() MethodID { return IDConnectionUnblocked }

func (m *ConnectionUnblocked) fields(c *codec) {
}

const IDConnectionUpdateSecret MethodID = 10<<16 | 70

type ConnectionUpdateSecret struct {
	Secret string
	Reason string
}

func (*ConnectionUpdateSecret) ID() MethodID { return IDConnectionUpdateSecret }

func (m *ConnectionUpdateSecret) fields(c *codec) {
	c.longString(&m.Secret)
	c.shortString(&m.Reason)
}

const IDConnectionUpdateSecretOk MethodID = 10<<16 | 71

type ConnectionUpdateSecretOk struct {
}

func (*ConnectionUpdateSecretOk) ID() MethodID { return IDConnectionUpdateSecretOk }

func (m *ConnectionUpdateSecretOk) fields(c *codec) {
}

const IDChannelOpen MethodID = 20<<16 | 10

type ChannelOpen struct {
}

func (*ChannelOpen) ID() MethodID { return IDChannelOpen }

func (m *ChannelOpen) fields(c *codec) {
	c.shortString(new(string))
}

const IDChannelOpenOk MethodID = 20<<16 | 11

type ChannelOpenOk struct {
}

func (*ChannelOpenOk) ID() MethodID { return IDChannelOpenOk }

func (m *ChannelOpenOk) fields(c *codec) {
	c.longString(new(string))
}

const IDChannelFlow MethodID = 20<<16 | 20

type ChannelFlow struct {
	Active bool
}

func (*ChannelFlow) ID() MethodID { return IDChannelFlow }

func (m *ChannelFlow) fields(c *codec) {
	c.bits(&m.Active)
}

const IDChannelFlowOk MethodID = 20<<16 | 21

type ChannelFlowOk struct {
	Active bool
}

func (*ChannelFlowOk) ID() MethodID { return IDChannelFlowOk }

func (m *ChannelFlowOk) fields(c *codec) {
	c.bits(&m.Active)
}

const IDChannelClose MethodID = 20<<16 | 40

type ChannelClose struct {
	Code  Code
	Text  string
	Cause MethodID
}

func (*ChannelClose) ID() MethodID { return IDChannelClose }

func (m *ChannelClose) fields(c *codec) {
	number(c, &m.Code, 2)
	c.shortString(&m.Text)
	number(c, &m.Cause, 4)
}

const IDChannelCloseOk MethodID = 20<<16 | 41

type ChannelCloseOk struct {
}

func (*ChannelCloseOk) ID() MethodID { return IDChannelCloseOk }

func (m *ChannelCloseOk) fields(c *codec) {
}

const IDAccessRequest MethodID = 30<<16 | 10

type AccessRequest struct {
	Realm string
}

func (*AccessRequest) ID() MethodID { return IDAccessRequest }

func (m *AccessRequest) fields(c *codec) {
	c.shortString(&m.Realm)
	c.bits(new(bool))
}

const IDAccessRequestOk MethodID = 30<<16 | 11

type AccessRequestOk struct {
	Ticket uint16
}

func (*AccessRequestOk) ID() MethodID { return IDAccessRequestOk }

func (m *AccessRequestOk) fields(c *codec) {
	c.short(&m.Ticket)
}

const IDExchangeDeclare MethodID = 40<<16 | 10

type ExchangeDeclare struct {
	Exchange   string
	Type       string
	Passive    bool
	Durable    bool
	AutoDelete bool
	Internal   bool
	NoWait     bool
	Arguments  Table
}

func (*ExchangeDeclare) ID() MethodID { return IDExchangeDeclare }

func (m *ExchangeDeclare) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Exchange)
	c.shortString(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

const IDExchangeDeclareOk MethodID = 40<<16 | 11

type ExchangeDeclareOk struct {
}

func (*ExchangeDeclareOk) ID() MethodID { return IDExchangeDeclareOk }

func (m *ExchangeDeclareOk) fields(c *codec) {
}

const IDExchangeDelete MethodID = 40<<16 | 20

type ExchangeDelete struct {
	Exchange string
	IfUnused bool
	NoWait   bool
}

func (*ExchangeDelete) ID() MethodID { return IDExchangeDelete }

func (m *ExchangeDelete) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

const IDExchangeDeleteOk MethodID = 40<<16 | 21

type ExchangeDeleteOk struct {
}

func (*ExchangeDeleteOk) ID() MethodID { return IDExchangeDeleteOk }

func (m *ExchangeDeleteOk) fields(c *codec) {
}

const IDExchangeBind MethodID = 40<<16 | 30

type ExchangeBind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

func (*ExchangeBind) ID() MethodID { return IDExchangeBind }

func (m *ExchangeBind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

const IDExchangeBindOk MethodID = 40<<16 | 31

type ExchangeBindOk struct {
}

func (*ExchangeBindOk) ID() MethodID { return IDExchangeBindOk }

func (m *ExchangeBindOk) fields(c *codec) {
}

const IDExchangeUnbind MethodID = 40<<16 | 40

type ExchangeUnbind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

func (*ExchangeUnbind) ID() MethodID { return IDExchangeUnbind }

func (m *ExchangeUnbind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

const IDExchangeUnbindOk MethodID = 40<<16 | 51

type ExchangeUnbindOk struct {
}

func (*ExchangeUnbindOk) ID() MethodID { return IDExchangeUnbindOk }

func (m *ExchangeUnbindOk) fields(c *codec) {
}

const IDQueueDeclare MethodID = 50<<16 | 10

type QueueDeclare struct {
	Queue      string
	Passive    bool
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	NoWait     bool
	Arguments  Table
}

func (*QueueDeclare) ID() MethodID { return IDQueueDeclare }

func (m *QueueDeclare) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	c.table(&m.Arguments)
}

const IDQueueDeclareOk MethodID = 50<<16 | 11

type QueueDeclareOk struct {
	Queue     string
	Messages  uint32
	Consumers uint32
}

func (*QueueDeclareOk) ID() MethodID { return IDQueueDeclareOk }

func (m *QueueDeclareOk) fields(c *codec) {
	c.shortString(&m.Queue)
	c.long(&m.Messages)
	c.long(&m.Consumers)
}

const IDQueueBind MethodID = 50<<16 | 20

type QueueBind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	NoWait     bool
	Arguments  Table
}

func (*QueueBind) ID() MethodID { return IDQueueBind }

func (m *QueueBind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

const IDQueueBindOk MethodID = 50<<16 | 21

type QueueBindOk struct {
}

func (*QueueBindOk) ID() MethodID { return IDQueueBindOk }

func (m *QueueBindOk) fields(c *codec) {
}

const IDQueuePurge MethodID = 50<<16 | 30

type QueuePurge struct {
	Queue  string
	NoWait bool
}

func (*QueuePurge) ID() MethodID { return IDQueuePurge }

func (m *QueuePurge) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.NoWait)
}

const IDQueuePurgeOk MethodID = 50<<16 | 31

type QueuePurgeOk struct {
	Messages uint32
}

func (*QueuePurgeOk) ID() MethodID { return IDQueuePurgeOk }

func (m *QueuePurgeOk) fields(c *codec) {
	c.long(&m.Messages)
}

const IDQueueDelete MethodID = 50<<16 | 40

type QueueDelete struct {
	Queue    string
	IfUnused bool
	IfEmpty  bool
	NoWait   bool
}

func (*QueueDelete) ID() MethodID { return IDQueueDelete }

func (m *QueueDelete) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

const IDQueueDeleteOk MethodID = 50<<16 | 41

type QueueDeleteOk struct {
	Messages uint32
}

func (*QueueDeleteOk) ID() MethodID { return IDQueueDeleteOk }

func (m *QueueDeleteOk) fields(c *codec) {
	c.long(&m.Messages)
}

const IDQueueUnbind MethodID = 50<<16 | 50

type QueueUnbind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	Arguments  Table
}

func (*QueueUnbind) ID() MethodID { return IDQueueUnbind }

func (m *QueueUnbind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.table(&m.Arguments)
}

const IDQueueUnbindOk MethodID = 50<<16 | 51

type QueueUnbindOk struct {
}

func (*QueueUnbindOk) ID() MethodID { return IDQueueUnbindOk }

func (m *QueueUnbindOk) fields(c *codec) {
}

const IDBasicQos MethodID = 60<<16 | 10

type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (*BasicQos) ID() MethodID { return IDBasicQos }

func (m *BasicQos) fields(c *codec) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

const IDBasicQosOk MethodID = 60<<16 | 11

type BasicQosOk struct {
}

func (*BasicQosOk) ID() MethodID { return IDBasicQosOk }

func (m *BasicQosOk) fields(c *codec) {
}

const IDBasicConsume MethodID = 60<<16 | 20

type BasicConsume struct {
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   Table
}

func (*BasicConsume) ID() MethodID { return IDBasicConsume }

func (m *BasicConsume) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

const IDBasicConsumeOk MethodID = 60<<16 | 21

type BasicConsumeOk struct {
	ConsumerTag string
}

func (*BasicConsumeOk) ID() MethodID { return IDBasicConsumeOk }

func (m *BasicConsumeOk) fields(c *codec) {
	c.shortString(&m.ConsumerTag)
}

const IDBasicCancel MethodID = 60<<16 | 30

type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

func (*BasicCancel) ID() MethodID { return IDBasicCancel }

func (m *BasicCancel) fields(c *codec) {
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

const IDBasicCancelOk MethodID = 60<<16 | 31

type BasicCancelOk struct {
	ConsumerTag string
}

func (*BasicCancelOk) ID() MethodID { return IDBasicCancelOk }

func (m *BasicCancelOk) fields(c *codec) {
	c.shortString(&m.ConsumerTag)
}

const IDBasicReturn MethodID = 60<<16 | 50

type BasicReturn struct {
	Code       Code
	Text       string
	Exchange   string
	RoutingKey string
}

func (*BasicReturn) ID() MethodID { return IDBasicReturn }

func (m *BasicReturn) fields(c *codec) {
	number(c, &m.Code, 2)
	c.shortString(&m.Text)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
}

const IDBasicGet MethodID = 60<<16 | 70

type BasicGet struct {
	Queue string
	NoAck bool
}

func (*BasicGet) ID() MethodID { return IDBasicGet }

func (m *BasicGet) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

const IDBasicGetOk MethodID = 60<<16 | 71

type BasicGetOk struct {
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
	Messages    uint32
}

func (*BasicGetOk) ID() MethodID { return IDBasicGetOk }

func (m *BasicGetOk) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.long(&m.Messages)
}

const IDBasicGetEmpty MethodID = 60<<16 | 72

type BasicGetEmpty struct {
}

func (*BasicGetEmpty) ID() MethodID { return IDBasicGetEmpty }

func (m *BasicGetEmpty) fields(c *codec) {
	c.shortString(new(string))
}

const IDBasicRecoverAsync MethodID = 60<<16 | 100

type BasicRecoverAsync struct {
	Requeue bool
}

func (*BasicRecoverAsync) ID() MethodID { return IDBasicRecoverAsync }

func (m *BasicRecoverAsync) fields(c *codec) {
	c.bits(&m.Requeue)
}

const IDBasicRecover MethodID = 60<<16 | 110

type BasicRecover struct {
	Requeue bool
}

func (*BasicRecover) ID() MethodID { return IDBasicRecover }

func (m *BasicRecover) fields(c *codec) {
	c.bits(&m.Requeue)
}

const IDBasicRecoverOk MethodID = 60<<16 | 111

type BasicRecoverOk struct {
}

func (*BasicRecoverOk) ID() MethodID { return IDBasicRecoverOk }

func (m *BasicRecoverOk) fields(c *codec) {
}

const IDConfirmSelect MethodID = 85<<16 | 10

type ConfirmSelect struct {
	NoWait bool
}

func (*ConfirmSelect) ID() MethodID { return IDConfirmSelect }

func (m *ConfirmSelect) fields(c *codec) {
	c.bits(&m.NoWait)
}

const IDConfirmSelectOk MethodID = 85<<16 | 11

type ConfirmSelectOk struct {
}

func (*ConfirmSelectOk) ID() MethodID { return IDConfirmSelectOk }

func (m *ConfirmSelectOk) fields(c *codec) {
}

const IDTxSelect MethodID = 90<<16 | 10

type TxSelect struct {
}

func (*TxSelect) ID() MethodID { return IDTxSelect }

func (m *TxSelect) fields(c *codec) {
}

const IDTxSelectOk MethodID = 90<<16 | 11

type TxSelectOk struct {
}

func (*TxSelectOk) ID() MethodID { return IDTxSelectOk }

func (m *TxSelectOk) fields(c *codec) {
}

const IDTxCommit MethodID = 90<<16 | 20

type TxCommit struct {
}

func (*TxCommit) ID() MethodID { return IDTxCommit }

func (m *TxCommit) fields(c *codec) {
}

const IDTxCommitOk MethodID = 90<<16 | 21

type TxCommitOk struct {
}

func (*TxCommitOk) ID() MethodID { return IDTxCommitOk }

func (m *TxCommitOk) fields(c *codec) {
}

const IDTxRollback MethodID = 90<<16 | 30

type TxRollback struct {
}

func (*TxRollback) ID() MethodID { return IDTxRollback }

func (m *TxRollback) fields(c *codec) {
}

const IDTxRollbackOk MethodID = 90<<16 | 31

type TxRollbackOk struct {
}

func (*TxRollbackOk) ID() MethodID { return IDTxRollbackOk }

func (m *TxRollbackOk) fields(c *codec) {
}

// NewMethod returns an empty method to decode into, or nil if there is no such struct.
func NewMethod(id MethodID) Method {
	switch id {
	case IDConnectionStart:
		return new(ConnectionStart)
	case IDConnectionStartOk:
		return new(ConnectionStartOk)
	case IDConnectionTune:
		return new(ConnectionTune)
	case IDConnectionTuneOk:
		return new(ConnectionTuneOk)
	case IDConnectionOpen:
		return new(ConnectionOpen)
	case IDConnectionOpenOk:
		return new(ConnectionOpenOk)
	case IDConnectionClose:
		return new(ConnectionClose)
	case IDConnectionCloseOk:
		return new(ConnectionCloseOk)
	case IDConnectionBlocked:
		return new(ConnectionBlocked)
	case IDConnectionUnblocked:
		return new(ConnectionUnblocked)
	case IDConnectionUpdateSecret:
		return new(ConnectionUpdateSecret)
	case IDConnectionUpdateSecretOk:
		return new(ConnectionUpdateSecretOk)
	case IDChannelOpen:
		return new(ChannelOpen)
	case IDChannelOpenOk:
		return new(ChannelOpenOk)
	case IDChannelFlow:
		return new(ChannelFlow)
	case IDChannelFlowOk:
		return new(ChannelFlowOk)
	case IDChannelClose:
		return new(ChannelClose)
	case IDChannelCloseOk:
		return new(ChannelCloseOk)
	case IDAccessRequest:
		return new(AccessRequest)
	case IDAccessRequestOk:
		return new(AccessRequestOk)
	case IDExchangeDeclare:
		return new(ExchangeDeclare)
	case IDExchangeDeclareOk:
		return new(ExchangeDeclareOk)
	case IDExchangeDelete:
		return new(ExchangeDelete)
	case IDExchangeDeleteOk:
		return new(ExchangeDeleteOk)
	case IDExchangeBind:
		return new(ExchangeBind)
	case IDExchangeBindOk:
		return new(ExchangeBindOk)
	case IDExchangeUnbind:
		return new(ExchangeUnbind)
	case IDExchangeUnbindOk:
		return new(ExchangeUnbindOk)
	case IDQueueDeclare:
		return new(QueueDeclare)
	case IDQueueDeclareOk:
		return new(QueueDeclareOk)
	case IDQueueBind:
		return new(QueueBind)
	case IDQueueBindOk:
		return new(QueueBindOk)
	case IDQueuePurge:
		return new(QueuePurge)
	case IDQueuePurgeOk:
		return new(QueuePurgeOk)
	case IDQueueDelete:
		return new(QueueDelete)
	case IDQueueDeleteOk:
		return new(QueueDeleteOk)
	case IDQueueUnbind:
		return new(QueueUnbind)
	case IDQueueUnbindOk:
		return new(QueueUnbindOk)
	case IDBasicQos:
		return new(BasicQos)
	case IDBasicQosOk:
		return new(BasicQosOk)
	case IDBasicConsume:
		return new(BasicConsume)
	case IDBasicConsumeOk:
		return new(BasicConsumeOk)
	case IDBasicCancel:
		return new(BasicCancel)
	case IDBasicCancelOk:
		return new(BasicCancelOk)
	case IDBasicReturn:
		return new(BasicReturn)
	case IDBasicGet:
		return new(BasicGet)
	case IDBasicGetOk:
		return new(BasicGetOk)
	case IDBasicGetEmpty:
		return new(BasicGetEmpty)
	case IDBasicRecoverAsync:
		return new(BasicRecoverAsync)
	case IDBasicRecover:
		return new(BasicRecover)
	case IDBasicRecoverOk:
		return new(BasicRecoverOk)
	case IDConfirmSelect:
		return new(ConfirmSelect)
	case IDConfirmSelectOk:
		return new(ConfirmSelectOk)
	case IDTxSelect:
		return new(TxSelect)
	case IDTxSelectOk:
		return new(TxSelectOk)
	case IDTxCommit:
		return new(TxCommit)
	case IDTxCommitOk:
		return new(TxCommitOk)
	case IDTxRollback:
		return new(TxRollback)
	case IDTxRollbackOk:
		return new(TxRollbackOk)
	}
	return nil
}
