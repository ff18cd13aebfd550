AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Riffle loads each file dropped into an S3 bucket into a DynamoDB table.

# sam deploy --guided asks in this order. Every default works, and only the first three often need changing.
Parameters:
  ExistingTable:
    Type: String
    Default: ""
    AllowedPattern: ^([A-Za-z0-9_.-]{3,255})?$
    Description: The name of a table to load into. Leave it empty to have a table created.
  ExistingBucket:
    Type: String
    Default: ""
    AllowedPattern: ^([a-z0-9.-]{3,63})?$
    Description: The name of a bucket in this region to load from. Leave it empty to have a bucket created.
  ExistingBucketPrefix:
    Type: String
    Default: ""
    AllowedPattern: ^([^/*?][^*?]*)?$
    Description: Load only that bucket's keys that start so, such as imports/. Leave it empty to load every new object.
  PartitionKeyName:
    Type: String
    Default: pk
    MinLength: 1
    Description: The created table's partition key.
  PartitionKeyType:
    Type: String
    Default: S
    AllowedValues: [S, N, B]
    Description: Its type, S for a string, N for a number or B for a binary.
  SortKeyName:
    Type: String
    Default: sk
    Description: The created table's sort key.
  SortKeyType:
    Type: String
    Default: S
    AllowedValues: [S, N, B, None]
    Description: Its type, or None for a table with no sort key.
  AlarmEmail:
    Type: String
    Default: ""
    Description: An e-mail address for the alarms. Leave it empty to subscribe to their topic yourself.
  RulesKey:
    Type: String
    Default: ""
    Description: The key of a rules file in the work bucket, such as rules.toml. Leave it empty for the defaults.
  OtherTableArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The ARNs of further tables that the rules load into, separated by commas.
  AllowDeletes:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Whether the function may delete items, where a rule sets allow_deletes too.
  AllowReads:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Whether the function may read the tables, which a rule with skip_unchanged or delete_missing needs.
  KmsKeyArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The ARNs of your own KMS keys that the tables and buckets use. The first also encrypts those that are created.
  ExistingQueueArn:
    Type: String
    Default: ""
    Description: An SQS queue with the existing bucket's events, whose visibility timeout is at least TimeoutSeconds. Leave it empty to use EventBridge.
  Dashboard:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Whether to create a CloudWatch dashboard.
  LogDays:
    Type: Number
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How many days the function's log is kept.
  RejectsDays:
    Type: Number
    Default: 90
    MinValue: 1
    Description: How many days rejected records are kept.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: The function's processor. For arm64, sam build needs --parameter-overrides Architecture=arm64 too.
  MemorySize:
    Type: Number
    Default: 1769
    MinValue: 512
    MaxValue: 10240
    Description: The function's memory in MB, which also sets its share of CPU.
  TimeoutSeconds:
    Type: Number
    Default: 1800
    MinValue: 3
    MaxValue: 1800
    Description: How long one invocation may run. A load that needs longer goes on in the state machine.
  MaxWorkers:
    Type: Number
    Default: 8
    MinValue: 1
    MaxValue: 32
    Description: The most invocations that stage or write for one load at the same time.
  MaxConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: The most invocations at the same time, for all loads together. 0 sets no cap.

Rules:
  PrefixAndQueueNeedAnExistingBucket:
    RuleCondition: !Equals [!Ref ExistingBucket, ""]
    Assertions:
      - Assert: !And [!Equals [!Ref ExistingBucketPrefix, ""], !Equals [!Ref ExistingQueueArn, ""]]
        AssertDescription: ExistingBucketPrefix and ExistingQueueArn need ExistingBucket.

Conditions:
  CreatesTable: !Equals [!Ref ExistingTable, ""]
  CreatesBucket: !Equals [!Ref ExistingBucket, ""]
  HasQueue: !Not [!Equals [!Ref ExistingQueueArn, ""]]
  UsesEventBridge: !And [!Not [!Condition CreatesBucket], !Not [!Condition HasQueue]]
  HasPrefix: !Not [!Equals [!Ref ExistingBucketPrefix, ""]]
  HasKmsKeys: !Not [!Equals [!Join ["", !Ref KmsKeyArns], ""]]
  HasDashboard: !Equals [!Ref Dashboard, "true"]
  HasSortKey: !Not [!Equals [!Ref SortKeyType, None]]
  HasRules: !Not [!Equals [!Ref RulesKey, ""]]
  HasOtherTables: !Not [!Equals [!Join ["", !Ref OtherTableArns], ""]]
  AllowsDeletes: !Equals [!Ref AllowDeletes, "true"]
  AllowsReads: !Equals [!Ref AllowReads, "true"]
  CapsConcurrency: !Not [!Equals [!Ref MaxConcurrency, "0"]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Resources:
  UploadBucket:
    Type: AWS::S3::Bucket
    Condition: CreatesBucket
    DependsOn: LoaderUploadPermission
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      NotificationConfiguration:
        LambdaConfigurations: [{Function: !GetAtt Loader.Arn, Event: "s3:ObjectCreated:*"}]
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - HasKmsKeys
            - BucketKeyEnabled: true
              ServerSideEncryptionByDefault: {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Select [0, !Ref KmsKeyArns]}
            - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      # A file that is replaced during its load can then still be read to its end.
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules:
          - Status: Enabled
            NoncurrentVersionExpiration: {NoncurrentDays: 30}
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}

  # Items point into values/, so nothing there may expire.
  WorkBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - HasKmsKeys
            - BucketKeyEnabled: true
              ServerSideEncryptionByDefault: {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Select [0, !Ref KmsKeyArns]}
            - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - {Id: staged, Status: Enabled, Prefix: staged/, ExpirationInDays: 30}
          - Id: rejects
            Status: Enabled
            Prefix: loads/
            TagFilters: [{Key: riffle, Value: rejects}]
            ExpirationInDays: !Ref RejectsDays

  Table:
    Type: AWS::DynamoDB::Table
    Condition: CreatesTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      SSESpecification: !If
        - HasKmsKeys
        - {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Select [0, !Ref KmsKeyArns]}
        - !Ref AWS::NoValue
      AttributeDefinitions:
        - {AttributeName: !Ref PartitionKeyName, AttributeType: !Ref PartitionKeyType}
        - !If [HasSortKey, {AttributeName: !Ref SortKeyName, AttributeType: !Ref SortKeyType}, !Ref AWS::NoValue]
      KeySchema:
        - {AttributeName: !Ref PartitionKeyName, KeyType: HASH}
        - !If [HasSortKey, {AttributeName: !Ref SortKeyName, KeyType: RANGE}, !Ref AWS::NoValue]

  Loader:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: riffle-lambda}
    Properties:
      CodeUri: .
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [!Ref Architecture]
      MemorySize: !Ref MemorySize
      EphemeralStorage: {Size: 10240}
      Timeout: !Ref TimeoutSeconds
      ReservedConcurrentExecutions: !If [CapsConcurrency, !Ref MaxConcurrency, !Ref AWS::NoValue]
      Role: !GetAtt LoaderRole.Arn
      LoggingConfig: {LogGroup: !Ref LoaderLogs}
      Environment:
        Variables:
          RIFFLE_TABLE: !If [CreatesTable, !Ref Table, !Ref ExistingTable]
          RIFFLE_WORK_BUCKET: !Ref WorkBucket
          RIFFLE_CONFIG: !If [HasRules, !Sub "s3://${WorkBucket}/${RulesKey}", ""]
          RIFFLE_EVENT_BUS: default
          RIFFLE_PREFIX: !Ref ExistingBucketPrefix
          # Spelled out, because the state machine depends on the function.
          RIFFLE_STATE_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:riffle-${AWS::StackName}
          # Absent on AWS. sam local invoke passes on only the variables that are declared here.
          AWS_ENDPOINT_URL: !Ref AWS::NoValue
      EventInvokeConfig:
        MaximumRetryAttempts: 2
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt FailureQueue.Arn}
      Events:
        Sweep:
          Type: Schedule
          Properties:
            Description: Ends as failed the loads that nothing has worked on for an hour.
            Schedule: rate(15 minutes)
            Input: '{"riffle": "sweep"}'

  LoaderUploadPermission:
    Type: AWS::Lambda::Permission
    Condition: CreatesBucket
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Loader
      Principal: s3.amazonaws.com
      SourceAccount: !Ref AWS::AccountId

  UploadRule:
    Type: AWS::Events::Rule
    Condition: UsesEventBridge
    DependsOn: ReadUploadsPolicy
    Properties:
      Description: Passes the existing bucket's new objects to Riffle.
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        detail:
          bucket: {name: [!Ref ExistingBucket]}
          object: !If [HasPrefix, {key: [{prefix: !Ref ExistingBucketPrefix}]}, !Ref AWS::NoValue]
      Targets: [{Id: loader, Arn: !GetAtt Loader.Arn}]

  UploadRulePermission:
    Type: AWS::Lambda::Permission
    Condition: UsesEventBridge
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Loader
      Principal: events.amazonaws.com
      SourceArn: !GetAtt UploadRule.Arn

  # One message at a time, so that a long load holds up no other.
  UploadQueueMapping:
    Type: AWS::Lambda::EventSourceMapping
    Condition: HasQueue
    DependsOn: ReadUploadsPolicy
    Properties:
      EventSourceArn: !Ref ExistingQueueArn
      FunctionName: !Ref Loader
      BatchSize: 1
      FunctionResponseTypes: [ReportBatchItemFailures]

  LoaderLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogDays

  LoaderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: load
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:BatchWriteItem
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DescribeTable
                  - dynamodb:DescribeTimeToLive
                  - !If [AllowsDeletes, "dynamodb:DeleteItem", !Ref AWS::NoValue]
                  - !If [AllowsReads, "dynamodb:Scan", !Ref AWS::NoValue]
                  - !If [AllowsReads, "dynamodb:Query", !Ref AWS::NoValue]
                  - !If [AllowsReads, "dynamodb:BatchGetItem", !Ref AWS::NoValue]
                  - !If [AllowsReads, "dynamodb:GetItem", !Ref AWS::NoValue]
                Resource: !If
                  - CreatesTable
                  - !GetAtt Table.Arn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTable}
              - !If
                - HasOtherTables
                - Effect: Allow
                  Action:
                    - dynamodb:BatchWriteItem
                    - dynamodb:PutItem
                    - dynamodb:UpdateItem
                    - dynamodb:DescribeTable
                    - dynamodb:DescribeTimeToLive
                    - !If [AllowsDeletes, "dynamodb:DeleteItem", !Ref AWS::NoValue]
                    - !If [AllowsReads, "dynamodb:Scan", !Ref AWS::NoValue]
                    - !If [AllowsReads, "dynamodb:Query", !Ref AWS::NoValue]
                    - !If [AllowsReads, "dynamodb:BatchGetItem", !Ref AWS::NoValue]
                    - !If [AllowsReads, "dynamodb:GetItem", !Ref AWS::NoValue]
                  Resource: !Ref OtherTableArns
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [s3:PutObject, !If [AllowsReads, "s3:GetObject", !Ref AWS::NoValue]]
                Resource: !Sub ${WorkBucket.Arn}/values/*
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:PutObjectTagging, s3:DeleteObject]
                Resource:
                  - !Sub ${WorkBucket.Arn}/ledger/*
                  - !Sub ${WorkBucket.Arn}/loads/*
                  - !Sub ${WorkBucket.Arn}/staged/*
                  - !Sub ${WorkBucket.Arn}/undo/*
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt WorkBucket.Arn
              - Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:riffle-${AWS::StackName}
              - !If
                - HasRules
                - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${WorkBucket.Arn}/${RulesKey}"}
                - !Ref AWS::NoValue
              - !If
                - HasKmsKeys
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArns
                  Condition:
                    StringLike:
                      kms:ViaService: [s3.*.amazonaws.com, dynamodb.*.amazonaws.com, sqs.*.amazonaws.com]
                - !Ref AWS::NoValue
              - !If
                - HasQueue
                - Effect: Allow
                  Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                  Resource: !Ref ExistingQueueArn
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailureQueue.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt LoaderLogs.Arn

  # Apart from the role, because the upload bucket depends on the function, and so on its role.
  ReadUploadsPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: read-uploads
      Roles: [!Ref LoaderRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:GetObject, s3:GetObjectVersion]
            Resource: !If
              - CreatesBucket
              - !Sub ${UploadBucket.Arn}/*
              - !Sub arn:${AWS::Partition}:s3:::${ExistingBucket}/${ExistingBucketPrefix}*
          # For a marker's folder, and to tell a missing object from a denied one.
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !If [CreatesBucket, !GetAtt UploadBucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${ExistingBucket}"]
            Condition: !If [HasPrefix, {StringLike: {"s3:prefix": !Sub "${ExistingBucketPrefix}*"}}, !Ref AWS::NoValue]

  # Carries on the loads that outlast their first invocation.
  StateMachine:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      StateMachineName: !Sub riffle-${AWS::StackName}
      RoleArn: !GetAtt StateMachineRole.Arn
      DefinitionString: !Sub |
        {
          "StartAt": "Continue",
          "States": {
            "Continue": {
              "Type": "Task",
              "Resource": "arn:${AWS::Partition}:states:::lambda:invoke",
              "Parameters": {"FunctionName": "${Loader.Arn}", "Payload": {"riffle": "continue", "load.$": "$.load"}},
              "ResultSelector": {"next.$": "$.Payload.next", "shares.$": "$.Payload.shares"},
              "ResultPath": "$.answer",
              "Retry": [
                {"ErrorEquals": ["Lambda.TooManyRequestsException"], "MaxAttempts": 100, "MaxDelaySeconds": 60, "JitterStrategy": "FULL"},
                {"ErrorEquals": ["States.ALL"], "MaxAttempts": 5, "IntervalSeconds": 5, "BackoffRate": 3}
              ],
              "Catch": [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.failure", "Next": "GiveUp"}],
              "Next": "WhatNext"
            },
            "WhatNext": {
              "Type": "Choice",
              "Choices": [
                {"Variable": "$.answer.next", "StringEquals": "continue", "Next": "Continue"},
                {"Variable": "$.answer.next", "StringEquals": "fan_out", "Next": "Workers"},
                {"Variable": "$.answer.next", "StringEquals": "end", "Next": "Ended"}
              ],
              "Default": "Failed"
            },
            "Workers": {
              "Type": "Map",
              "Label": "Workers",
              "ItemsPath": "$.answer.shares",
              "MaxConcurrency": ${MaxWorkers},
              "ItemProcessor": {
                "ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"},
                "StartAt": "Work",
                "States": {
                  "Work": {
                    "Type": "Task",
                    "Resource": "arn:${AWS::Partition}:states:::lambda:invoke",
                    "Parameters": {"FunctionName": "${Loader.Arn}", "Payload": {"riffle": "continue", "load.$": "$.load"}},
                    "ResultSelector": {"next.$": "$.Payload.next"},
                    "ResultPath": "$.answer",
                    "Retry": [
                      {"ErrorEquals": ["Lambda.TooManyRequestsException"], "MaxAttempts": 100, "MaxDelaySeconds": 60, "JitterStrategy": "FULL"},
                      {"ErrorEquals": ["States.ALL"], "MaxAttempts": 2, "IntervalSeconds": 5}
                    ],
                    "Catch": [{"ErrorEquals": ["States.ALL"], "ResultPath": null, "Next": "HandBack"}],
                    "Next": "AnyLeft"
                  },
                  "AnyLeft": {
                    "Type": "Choice",
                    "Choices": [{"Variable": "$.answer.next", "StringEquals": "continue", "Next": "Work"}],
                    "Default": "HandBack"
                  },
                  "HandBack": {"Type": "Succeed", "Comment": "The ledger says how far the share got."}
                }
              },
              "ResultPath": null,
              "Catch": [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.failure", "Next": "GiveUp"}],
              "Next": "Continue"
            },
            "GiveUp": {
              "Type": "Task",
              "Resource": "arn:${AWS::Partition}:states:::lambda:invoke",
              "Parameters": {
                "FunctionName": "${Loader.Arn}",
                "Payload": {"riffle": "give_up", "load.$": "$.load", "error.$": "$.failure.Error"}
              },
              "Retry": [{"ErrorEquals": ["States.ALL"], "IntervalSeconds": 10}],
              "Next": "Failed"
            },
            "Ended": {"Type": "Succeed"},
            "Failed": {"Type": "Fail", "Error": "Riffle.LoadFailed", "Cause": "riffle status says why."}
          }
        }

  StateMachineRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: states.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: carry-on
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Loader.Arn
              # A Distributed Map runs each worker as an execution of the same machine.
              - Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:riffle-${AWS::StackName}
              - Effect: Allow
                Action: [states:DescribeExecution, states:StopExecution]
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:riffle-${AWS::StackName}:*
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:riffle-${AWS::StackName}/*

  FailureQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !Ref AlarmEmail

  FailedLoadsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A load failed. The function's log and the load's report say why.
      Namespace: Riffle
      MetricName: FailedLoads
      Dimensions: [{Name: FunctionName, Value: !Ref Loader}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RejectsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A load rejected records. riffle status lists it, and riffle rejects prints them.
      Namespace: Riffle
      MetricName: Rejects
      Dimensions: [{Name: FunctionName, Value: !Ref Loader}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  NearLimitAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A load wrote items that are close to DynamoDB's 400 KB. Its report lists the largest.
      Namespace: Riffle
      MetricName: NearLimitItems
      Dimensions: [{Name: FunctionName, Value: !Ref Loader}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailureQueueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An upload could not be loaded in three tries. Remove the cause, and run riffle replay.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailureQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailedExecutionsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The state machine could not finish a load. riffle status says why.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref StateMachine}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LoadsDashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardName: !Sub riffle-${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "x": 0, "y": 0, "width": 12, "height": 6, "properties": {
            "title": "Records", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["Riffle", "Records", "FunctionName", "${Loader}"],
              ["Riffle", "Rejects", "FunctionName", "${Loader}"]]}},
          {"type": "metric", "x": 12, "y": 0, "width": 12, "height": 6, "properties": {
            "title": "Capacity", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["Riffle", "WriteUnits", "FunctionName", "${Loader}"],
              ["Riffle", "ReadUnits", "FunctionName", "${Loader}"],
              ["Riffle", "Throttles", "FunctionName", "${Loader}"]]}},
          {"type": "metric", "x": 0, "y": 6, "width": 12, "height": 6, "properties": {
            "title": "Failures", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["Riffle", "FailedLoads", "FunctionName", "${Loader}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Loader}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Loader}"]]}},
          {"type": "metric", "x": 12, "y": 6, "width": 12, "height": 6, "properties": {
            "title": "Large items", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["Riffle", "CompressedItems", "FunctionName", "${Loader}"],
              ["Riffle", "OffloadedItems", "FunctionName", "${Loader}"],
              ["Riffle", "SplitItems", "FunctionName", "${Loader}"],
              ["Riffle", "NearLimitItems", "FunctionName", "${Loader}"]]}},
          {"type": "metric", "x": 0, "y": 12, "width": 24, "height": 6, "properties": {
            "title": "Changes", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["Riffle", "AddedItems", "FunctionName", "${Loader}"],
              ["Riffle", "ChangedItems", "FunctionName", "${Loader}"],
              ["Riffle", "DeletedItems", "FunctionName", "${Loader}"],
              ["Riffle", "UnchangedItems", "FunctionName", "${Loader}", {"yAxis": "right"}]]}},
          {"type": "log", "x": 0, "y": 18, "width": 24, "height": 8, "properties": {
            "title": "Latest attempts", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${LoaderLogs}' | filter message = 'attempt ended' | fields @timestamp, id, status, source, written, rejected | sort @timestamp desc | limit 50"}}
        ]}

Outputs:
  DropFilesAt:
    Description: Each file that is put here is loaded.
    Value: !If [CreatesBucket, !Sub "s3://${UploadBucket}/", !Sub "s3://${ExistingBucket}/${ExistingBucketPrefix}"]
  ReportsAt:
    Description: Each load's report and rejects appear here, in a folder of its own. riffle status lists them.
    Value: !Sub s3://${WorkBucket}/loads/
  NextStep:
    Condition: UsesEventBridge
    Description: Nothing loads until the bucket sends its events to EventBridge. Run this, or turn that on in its properties.
    Value: !Sub riffle connect --stack ${AWS::StackName}
  UploadBucket:
    Description: The bucket that files are loaded from.
    Value: !If [CreatesBucket, !Ref UploadBucket, !Ref ExistingBucket]
  WorkBucket:
    Description: Holds reports, rejects, offloaded values, undo data and the ledger.
    Value: !Ref WorkBucket
  Table:
    Description: The table that files are loaded into.
    Value: !If [CreatesTable, !Ref Table, !Ref ExistingTable]
  Function:
    Description: The function that loads them.
    Value: !Ref Loader
  StateMachine:
    Description: Carries on the loads that need more than one invocation.
    Value: !Ref StateMachine
  FailureQueue:
    Description: Holds the events that failed three times.
    Value: !Ref FailureQueue
  AlarmTopic:
    Description: Receives the alarms.
    Value: !Ref AlarmTopic
