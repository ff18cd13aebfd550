AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Riffle loads each file dropped into an S3 bucket into a DynamoDB table.

Metadata:
  # W1028: ArchitectureChecker's code has an unreachable branch on purpose.
  # W1030: the linter does not see that conditions keep 0 and 1 out of the queue's MaximumConcurrency.
  cfn-lint: {config: {ignore_checks: [W1028, W1030]}}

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
    Description: The ARNs of your own KMS keys that the tables and buckets use. The first also encrypts those that are created, unless TableKeyArn or BucketKeyArn names another.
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
    Description: How long one invocation may run. A load that needs longer goes on in the state machine. In GovCloud and China, 1800 means 900.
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
    Description: The most invocations at the same time, for all loads together. 0 sets no cap. Leave it at 0 on a new account, whose Lambda quota is too low to reserve any, or the deploy rolls back.
  MaxQueueConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    MaxValue: 1000
    Description: The most messages of ExistingQueueArn that load at the same time, at least 2. 0 uses MaxConcurrency.
  ExistingWorkBucket:
    Type: String
    Default: ""
    AllowedPattern: ^([a-z0-9.-]{3,63})?$
    Description: The name of a work bucket to keep using, such as a deleted stack's. Leave it empty to have one created.
  ExistingAlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:sns:.+)?$
    Description: An SNS topic in this region for the alarms. Leave it empty to have one created.
  TableKeyArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:kms:.+:key/.+)?$
    Description: The table's KMS key. Leave it empty to use the first of KmsKeyArns, if any.
  BucketKeyArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:kms:.+:key/.+)?$
    Description: The buckets' KMS key. Leave it empty to use the first of KmsKeyArns, if any.
  DenyPlainHttp:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Whether the created buckets get a policy that refuses requests without TLS. They must have no other policy.
  PointInTimeRecovery:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Whether the created table has point-in-time recovery.
  DeletionProtection:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Whether the created table has deletion protection.
  PermissionsBoundaryArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:iam::.+:policy/.+)?$
    Description: A managed policy to set as the permissions boundary of every role.
  RolePath:
    Type: String
    Default: /
    AllowedPattern: ^/(.+/)?$
    Description: The path of every role, such as /service/.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Subnets to run the function in, separated by commas. They must reach S3, DynamoDB, Step Functions and EventBridge.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: The function's security groups in those subnets, separated by commas.

Rules:
  PrefixAndQueueNeedAnExistingBucket:
    RuleCondition: !Equals [!Ref ExistingBucket, ""]
    Assertions:
      - Assert: !And [!Equals [!Ref ExistingBucketPrefix, ""], !Equals [!Ref ExistingQueueArn, ""]]
        AssertDescription: ExistingBucketPrefix and ExistingQueueArn need ExistingBucket.
  TheWorkBucketIsNotTheUploadBucket:
    RuleCondition: !Not [!Equals [!Ref ExistingWorkBucket, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref ExistingWorkBucket, !Ref ExistingBucket]]
        AssertDescription: ExistingWorkBucket must not be ExistingBucket, or each report would start a load.
  # CDK's CfnInclude misreads the short form, !EachMemberEquals.
  SubnetsAndSecurityGroupsGoTogether:
    Assertions:
      - Assert: !Or
          - !And [{"Fn::EachMemberEquals": [!Ref SubnetIds, ""]}, {"Fn::EachMemberEquals": [!Ref SecurityGroupIds, ""]}]
          - !And [!Not [{"Fn::EachMemberEquals": [!Ref SubnetIds, ""]}], !Not [{"Fn::EachMemberEquals": [!Ref SecurityGroupIds, ""]}]]
        AssertDescription: Set both SubnetIds and SecurityGroupIds, or neither.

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
  HasQueueConcurrency: !Not [!Equals [!Ref MaxQueueConcurrency, "0"]]
  CapsQueue: !Or [!Condition HasQueueConcurrency, !Condition CapsConcurrency]
  CapsQueueAtOne: !Or
    - !Equals [!Ref MaxQueueConcurrency, "1"]
    - !And [!Not [!Condition HasQueueConcurrency], !Equals [!Ref MaxConcurrency, "1"]]
  CreatesWorkBucket: !Equals [!Ref ExistingWorkBucket, ""]
  CreatesAlarmTopic: !Equals [!Ref ExistingAlarmTopicArn, ""]
  HasTableKey: !Not [!Equals [!Ref TableKeyArn, ""]]
  HasBucketKey: !Not [!Equals [!Ref BucketKeyArn, ""]]
  TableUsesKms: !Or [!Condition HasTableKey, !Condition HasKmsKeys]
  BucketsUseKms: !Or [!Condition HasBucketKey, !Condition HasKmsKeys]
  UploadBucketNeedsTls: !And [!Condition CreatesBucket, !Equals [!Ref DenyPlainHttp, "true"]]
  WorkBucketNeedsTls: !And [!Condition CreatesWorkBucket, !Equals [!Ref DenyPlainHttp, "true"]]
  HasRecovery: !Equals [!Ref PointInTimeRecovery, "true"]
  HasDeletionProtection: !Equals [!Ref DeletionProtection, "true"]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  HasRolePath: !Not [!Equals [!Ref RolePath, /]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  IsArm: !Equals [!Ref Architecture, arm64]
  # AWS announced timeouts above 900 seconds for its commercial regions only.
  NeedsShorterTimeout: !And [!Not [!Equals [!Ref AWS::Partition, aws]], !Equals [!Ref TimeoutSeconds, "1800"]]

Resources:
  UploadBucket:
    # checkov:skip=CKV_AWS_18:Access logs need a bucket of yours. Use CloudTrail's data events, or ExistingBucket.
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
            - BucketsUseKms
            - BucketKeyEnabled: true
              ServerSideEncryptionByDefault:
                SSEAlgorithm: aws:kms
                KMSMasterKeyID: !If [HasBucketKey, !Ref BucketKeyArn, !Select [0, !Ref KmsKeyArns]]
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
    # checkov:skip=CKV_AWS_18:Access logs need a bucket of yours. Use CloudTrail's data events, or ExistingWorkBucket.
    # checkov:skip=CKV_AWS_21:Versions would keep erased values, and a copy of every checkpoint.
    Type: AWS::S3::Bucket
    Condition: CreatesWorkBucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - BucketsUseKms
            - BucketKeyEnabled: true
              ServerSideEncryptionByDefault:
                SSEAlgorithm: aws:kms
                KMSMasterKeyID: !If [HasBucketKey, !Ref BucketKeyArn, !Select [0, !Ref KmsKeyArns]]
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

  # The policies outlive the stack, as their buckets do.
  UploadBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: UploadBucketNeedsTls
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref UploadBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt UploadBucket.Arn, !Sub "${UploadBucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  WorkBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: WorkBucketNeedsTls
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref WorkBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt WorkBucket.Arn, !Sub "${WorkBucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  Table:
    # checkov:skip=CKV_AWS_28:PointInTimeRecovery turns it on.
    # checkov:skip=CKV_AWS_119:TableKeyArn names your key.
    Type: AWS::DynamoDB::Table
    Condition: CreatesTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      SSESpecification: !If
        - TableUsesKms
        - SSEEnabled: true
          SSEType: KMS
          KMSMasterKeyId: !If [HasTableKey, !Ref TableKeyArn, !Select [0, !Ref KmsKeyArns]]
        - !Ref AWS::NoValue
      # Absent rather than false, so that an update does not undo what was turned on by hand.
      PointInTimeRecoverySpecification: !If [HasRecovery, {PointInTimeRecoveryEnabled: true}, !Ref AWS::NoValue]
      DeletionProtectionEnabled: !If [HasDeletionProtection, true, !Ref AWS::NoValue]
      AttributeDefinitions:
        - {AttributeName: !Ref PartitionKeyName, AttributeType: !Ref PartitionKeyType}
        - !If [HasSortKey, {AttributeName: !Ref SortKeyName, AttributeType: !Ref SortKeyType}, !Ref AWS::NoValue]
      KeySchema:
        - {AttributeName: !Ref PartitionKeyName, KeyType: HASH}
        - !If [HasSortKey, {AttributeName: !Ref SortKeyName, KeyType: RANGE}, !Ref AWS::NoValue]

  Loader:
    # checkov:skip=CKV_AWS_116:LoaderEventInvokeConfig sends failed events to FailureQueue.
    # checkov:skip=CKV_AWS_173:The variables hold only the names of resources.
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
      Timeout: !If [NeedsShorterTimeout, 900, !Ref TimeoutSeconds]
      ReservedConcurrentExecutions: !If [CapsConcurrency, !Ref MaxConcurrency, !Ref AWS::NoValue]
      Role: !GetAtt LoaderRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      LoggingConfig: {LogGroup: !Ref LoaderLogs}
      Environment:
        Variables:
          RIFFLE_TABLE: !If [CreatesTable, !Ref Table, !Ref ExistingTable]
          RIFFLE_WORK_BUCKET: !If [CreatesWorkBucket, !Ref WorkBucket, !Ref ExistingWorkBucket]
          RIFFLE_CONFIG: !If
            - HasRules
            - !If [CreatesWorkBucket, !Sub "s3://${WorkBucket}/${RulesKey}", !Sub "s3://${ExistingWorkBucket}/${RulesKey}"]
            - ""
          RIFFLE_EVENT_BUS: default
          RIFFLE_PREFIX: !Ref ExistingBucketPrefix
          # Spelled out, because the state machine depends on the function.
          RIFFLE_STATE_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:riffle-${AWS::StackName}
          # Absent on AWS. sam local invoke passes on only the variables that are declared here.
          AWS_ENDPOINT_URL: !Ref AWS::NoValue
      Events:
        Sweep:
          Type: Schedule
          Properties:
            Description: Ends as failed the loads that nothing has worked on for an hour.
            Schedule: rate(15 minutes)
            Input: '{"riffle": "sweep"}'

  # Not the function's EventInvokeConfig property, which CDK's CfnInclude cannot read. The logical id is the one that
  # SAM gives that property, so a stack that was deployed with it updates in place.
  LoaderEventInvokeConfig:
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref Loader
      Qualifier: $LATEST
      MaximumRetryAttempts: 2
      DestinationConfig:
        OnFailure: {Destination: !GetAtt FailureQueue.Arn}

  # sam build compiles for x86_64 unless it is told otherwise, and Lambda accepts a binary for the wrong processor.
  ArchitectureCheck:
    Type: Custom::ArchitectureCheck
    Condition: IsArm
    Properties:
      ServiceToken: !GetAtt ArchitectureChecker.Arn
      ServiceTimeout: 300
      Function: !Ref Loader

  ArchitectureChecker:
    Type: AWS::Lambda::Function
    Condition: IsArm
    Properties:
      Description: Fails the deploy if Riffle's function cannot start on arm64.
      Runtime: python3.13
      Handler: index.handler
      Timeout: 120
      Role: !GetAtt ArchitectureCheckerRole.Arn
      # The second branch is never deployed. It hides this function from sam local invoke, which then needs no name.
      Code: !If
        - IsArm
        - ZipFile: |
            import json
            import urllib.request

            import boto3

            CURE = "Run sam build --parameter-overrides Architecture=arm64, or deploy with Architecture=x86_64."


            def find_fault(function):
                client = boto3.client("lambda")
                try:
                    answer = client.invoke(FunctionName=function, Payload=b'{"Event": "s3:TestEvent"}')
                except client.exceptions.TooManyRequestsException:
                    return None  # A busy function is no reason to fail an update.
                if "FunctionError" not in answer:
                    return None
                error = json.load(answer["Payload"])
                if error.get("errorType", "").startswith("Riffle."):
                    return None  # The binary ran.
                return f"The function does not start on arm64. {CURE} Lambda said: {error.get('errorMessage')}"


            def handler(event, context):
                try:
                    fault = None if event["RequestType"] == "Delete" else find_fault(event["ResourceProperties"]["Function"])
                except Exception as error:
                    fault = f"Could not try the function: {error}"
                reply = {name: event[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
                reply["PhysicalResourceId"] = "architecture-check"
                reply["Status"] = "FAILED" if fault else "SUCCESS"
                reply["Reason"] = (fault or "")[:1000]
                body = json.dumps(reply).encode()
                urllib.request.urlopen(urllib.request.Request(event["ResponseURL"], body, {"Content-Type": ""}, method="PUT"))
        - {S3Bucket: unused, S3Key: unused}

  ArchitectureCheckerRole:
    Type: AWS::IAM::Role
    Condition: IsArm
    Properties:
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: invoke
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "lambda:InvokeFunction", Resource: !GetAtt Loader.Arn}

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
      # Without it Lambda takes more messages than may run, and the throttled ones drift to the dead-letter queue.
      ScalingConfig: !If
        - CapsQueue
        - MaximumConcurrency: !If [CapsQueueAtOne, 2, !If [HasQueueConcurrency, !Ref MaxQueueConcurrency, !Ref MaxConcurrency]]
        - !Ref AWS::NoValue

  LoaderLogs:
    # checkov:skip=CKV_AWS_158:CloudWatch encrypts the log, which holds no record's values.
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogDays

  LoaderRole:
    Type: AWS::IAM::Role
    Properties:
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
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
                Resource: !If [CreatesWorkBucket, !Sub "${WorkBucket.Arn}/values/*", !Sub "arn:${AWS::Partition}:s3:::${ExistingWorkBucket}/values/*"]
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:PutObjectTagging, s3:DeleteObject]
                Resource:
                  - !If [CreatesWorkBucket, !Sub "${WorkBucket.Arn}/ledger/*", !Sub "arn:${AWS::Partition}:s3:::${ExistingWorkBucket}/ledger/*"]
                  - !If [CreatesWorkBucket, !Sub "${WorkBucket.Arn}/loads/*", !Sub "arn:${AWS::Partition}:s3:::${ExistingWorkBucket}/loads/*"]
                  - !If [CreatesWorkBucket, !Sub "${WorkBucket.Arn}/staged/*", !Sub "arn:${AWS::Partition}:s3:::${ExistingWorkBucket}/staged/*"]
                  - !If [CreatesWorkBucket, !Sub "${WorkBucket.Arn}/undo/*", !Sub "arn:${AWS::Partition}:s3:::${ExistingWorkBucket}/undo/*"]
              # On the whole bucket, so that a missing entry of the ledger never looks like a denied one.
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !If [CreatesWorkBucket, !GetAtt WorkBucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${ExistingWorkBucket}"]
              - Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:riffle-${AWS::StackName}
              - !If
                - HasRules
                - Effect: Allow
                  Action: s3:GetObject
                  Resource: !If [CreatesWorkBucket, !Sub "${WorkBucket.Arn}/${RulesKey}", !Sub "arn:${AWS::Partition}:s3:::${ExistingWorkBucket}/${RulesKey}"]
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
                - HasTableKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref TableKeyArn
                  Condition: {StringLike: {"kms:ViaService": dynamodb.*.amazonaws.com}}
                - !Ref AWS::NoValue
              - !If
                - HasBucketKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref BucketKeyArn
                  Condition: {StringLike: {"kms:ViaService": s3.*.amazonaws.com}}
                - !Ref AWS::NoValue
              # Lambda manages the network interfaces under this role. The function's own code may not.
              - !If
                - InVpc
                - Effect: Allow
                  Action:
                    - ec2:CreateNetworkInterface
                    - ec2:DeleteNetworkInterface
                    - ec2:DescribeNetworkInterfaces
                    - ec2:DescribeSubnets
                    - ec2:AssignPrivateIpAddresses
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                - !Ref AWS::NoValue
              - !If
                - InVpc
                - Effect: Deny
                  Action: ec2:*
                  Resource: "*"
                  Condition:
                    ArnLike: {"lambda:SourceFunctionArn": !Sub "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:*"}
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
  # A throttled step tries again every 30 seconds on average, for about 12 hours: twice as long as Lambda keeps a backlog
  # of events. Each try adds three events to a history that holds 25,000.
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
                {"ErrorEquals": ["Lambda.TooManyRequestsException"], "MaxAttempts": 1440, "MaxDelaySeconds": 60, "JitterStrategy": "FULL"},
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
                      {"ErrorEquals": ["Lambda.TooManyRequestsException"], "MaxAttempts": 1440, "MaxDelaySeconds": 60, "JitterStrategy": "FULL"},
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
              "Retry": [
                {"ErrorEquals": ["Lambda.TooManyRequestsException"], "MaxAttempts": 100, "MaxDelaySeconds": 60, "JitterStrategy": "FULL"},
                {"ErrorEquals": ["States.ALL"], "IntervalSeconds": 10}
              ],
              "Next": "Failed"
            },
            "Ended": {"Type": "Succeed"},
            "Failed": {"Type": "Fail", "Error": "Riffle.LoadFailed", "Cause": "riffle status says why."}
          }
        }

  StateMachineRole:
    Type: AWS::IAM::Role
    Properties:
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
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
    # checkov:skip=CKV_AWS_27:SqsManagedSseEnabled encrypts it.
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  AlarmTopic:
    # checkov:skip=CKV_AWS_26:CloudWatch cannot publish under SNS's own key. ExistingAlarmTopicArn takes a topic with yours.
    Type: AWS::SNS::Topic
    Condition: CreatesAlarmTopic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !If [CreatesAlarmTopic, !Ref AlarmTopic, !Ref ExistingAlarmTopicArn]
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
      AlarmActions: [!If [CreatesAlarmTopic, !Ref AlarmTopic, !Ref ExistingAlarmTopicArn]]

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
      AlarmActions: [!If [CreatesAlarmTopic, !Ref AlarmTopic, !Ref ExistingAlarmTopicArn]]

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
      AlarmActions: [!If [CreatesAlarmTopic, !Ref AlarmTopic, !Ref ExistingAlarmTopicArn]]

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
      AlarmActions: [!If [CreatesAlarmTopic, !Ref AlarmTopic, !Ref ExistingAlarmTopicArn]]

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
      AlarmActions: [!If [CreatesAlarmTopic, !Ref AlarmTopic, !Ref ExistingAlarmTopicArn]]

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
    Value: !If [CreatesWorkBucket, !Sub "s3://${WorkBucket}/loads/", !Sub "s3://${ExistingWorkBucket}/loads/"]
  NextStep:
    Condition: UsesEventBridge
    Description: Nothing loads until the bucket sends its events to EventBridge. Run this, or turn that on in its properties.
    Value: !Sub riffle connect --stack ${AWS::StackName}
  UploadBucket:
    Description: The bucket that files are loaded from.
    Value: !If [CreatesBucket, !Ref UploadBucket, !Ref ExistingBucket]
  WorkBucket:
    Description: Holds reports, rejects, offloaded values, undo data and the ledger.
    Value: !If [CreatesWorkBucket, !Ref WorkBucket, !Ref ExistingWorkBucket]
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
    Value: !If [CreatesAlarmTopic, !Ref AlarmTopic, !Ref ExistingAlarmTopicArn]
