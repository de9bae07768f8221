(** * The checker of radii of a uniform vote, for any K

    It counts the votes at the centre and at the example, and follows the proof by cases of Cases.v
    with the geometry of Reach.v. *)

From KNN Require Export Cases Reach.
Local Open Scope Z_scope.

(** The score of each row from [z], as a numerator. *)
Definition scores_from (claim : vote_radius) (place : nat -> list Z) (z : list Z) : nat -> Z :=
  let m := metric_of (ranked_in claim) in cached (fun i => apart m z (place i)).

(** Every row whose score from [z] is at most [limit], and some others. *)
Definition rows_around (ix : index) (claim : vote_radius) (z : list Z) (limit : Z) : list nat :=
  rows_near ix (metric_of (ranked_in claim)) (refinement (bracket claim)) z limit.

(** The first K rows from [z] by (score, row). They score no more than the K-th of a sample, whose
    size makes about as many rows score less. *)
Definition first_rows (ix : index) (claim : vote_radius) (z : list Z) (key : nat -> Z) : list nat :=
  let K := neighbor_count claim in
  let rows := seq 0 (row_count (indexed ix)) in
  let sampled := sample (Z.sqrt (Z.of_nat K * Z.of_nat (length rows))) rows in
  let limit := key (last (firstn K (sort_by key sampled)) 0%nat) in
  let close := filter (fun i => key i <=? limit) (rows_around ix claim z limit) in
  firstn K (sort_by key (sort_by Z.of_nat (if (K <=? length close)%nat then close else rows))).

Definition keeps_answer (data : training) (claim : vote_radius) (voters : list nat) : bool :=
  is_kept (label_of data) (answer (bracket claim)) (is_in (wins_ties_with claim)) voters.

(** [no_farther] for two rows, with the work on each row done once. *)
Definition bisectors (place : nat -> list Z) : nat -> nat -> half_space :=
  let doubled := cached (fun i => map (Z.mul 2) (place i)) in
  let squared := cached (fun i => inner (place i) (place i)) in
  fun near far => (map2 Z.sub (doubled far) (doubled near), squared far - squared near).

(** A tie goes to the earlier row, so a later row is before it only if strictly nearer. *)
Definition is_conflict_of (data : training) (claim : vote_radius) (place : nat -> list Z) :
    list (nat * nat * Z) -> sparse -> bool :=
  let d := (scale data * refinement (bracket claim))%positive in
  let w := free_units claim in
  let bisector := bisectors place in
  fun pairs walls =>
    let g := map (Z.mul (2 * Zpos d)) (expand (width data) walls) in
    match ranked_in claim, support g (bounds (bracket claim)) with
    | L2, Some b =>
        forallb (Z.leb 0) (map snd pairs) &&
        is_refuted d claim w
          (fold_left (fun h t => add_scaled h (snd t) (bisector (fst (fst t)) (snd (fst t)))) pairs (g, b))
          (existsb (fun t => (0 <? snd t) && (snd (fst t) <? fst (fst t))%nat) pairs)
    | _, _ => false
    end.

(** Whether, everywhere in reach, a row is after another. [key] is the score from the centre. *)
Definition always_after (data : training) (claim : vote_radius) (place : nat -> list Z)
    (key : nat -> Z) : nat -> nat -> bool :=
  let d := (scale data * refinement (bracket claim))%positive in
  let w := free_units claim in
  let bisector := bisectors place in
  let is_clear := stays_nearer d claim in
  cached (fun e => cached (fun p =>
    is_clear (key p) (key e) ||
    match ranked_in claim with
    | L2 => (key p <=? key e) && is_refuted d claim w (bisector e p) (p <? e)%nat
    | _ => (p <? e)%nat && (key p =? key e) && (apart Manhattan (place p) (place e) =? 0)
    end)).

(** Whether a row is clear of even the farthest guard, which spares a look at each. *)
Definition far_behind (is_clear : Z -> Z -> bool) (key : nat -> Z) : list nat -> nat -> bool :=
  let behind := cached (fun a => cached (fun e => is_clear (Z.of_nat a) (key e))) in
  fun guards => behind (Z.abs_nat (maximum (map key guards))).

Definition next_cases (data : training) (claim : vote_radius) (place : nat -> list Z)
    (key : nat -> Z) : stack -> step -> stack :=
  let class_of := cached (label_of data) in
  let loses_ties := cached (is_in (wins_ties_with claim)) in
  let before := always_after data claim place key in
  let is_behind := far_behind (stays_nearer (scale data * refinement (bracket claim)) claim) key in
  let refutes := is_conflict_of data claim place in
  fun cases s =>
    take_step (row_count data) (neighbor_count claim) class_of (answer (bracket claim)) loses_ties
              before is_behind refutes cases s.

(** The enemies that the centre's [voters] do not all stay ahead of by the triangle inequality. *)
Definition contenders (ix : index) (claim : vote_radius) (key : nat -> Z) (voters : list nat) : list nat :=
  let stated := bracket claim in
  let enemies := enemies_in (label_of (indexed ix)) (answer stated) in
  match longest_move (scale (indexed ix) * refinement stated) claim with
  | Some longest =>
      let limit := horizon (ranked_in claim) longest (maximum (map key voters)) in
      filter (fun i => key i <=? limit) (enemies (rows_around ix claim (centre stated) limit))
  | None => enemies (seq 0 (row_count (indexed ix)))
  end.

Definition all_cases (ix : index) (claim : vote_radius) (key : nat -> Z) (voters : list nat) : stack :=
  Open (first_case (neighbor_count claim) (label_of (indexed ix)) (contenders ix claim key voters)) Proved.

(** No point is in reach, or only the centre is. *)
Definition needs_no_proof (stated : radius) : bool :=
  match lower stated with Some r => Qle_bool r 0 | None => false end ||
  forallb is_frozen (bounds stated).

Definition check_vote_radius (ix : index) (claim : vote_radius) : bool :=
  let data := indexed ix in
  let stated := bracket claim in
  let place := places data stated in
  let key := scores_from claim place (centre stated) in
  is_well_formed ix && (0 <? neighbor_count claim)%nat && (neighbor_count claim <=? row_count data)%nat &&
  (length (centre stated) =? width data)%nat && (length (units claim) =? width data)%nat &&
  is_allowed stated (centre stated) &&
  let voters := first_rows ix claim (centre stated) key in
  keeps_answer data claim voters &&
  match example stated with
  | Some (y, upper) =>
      is_allowed stated y && is_within_units (scale data * refinement stated) claim y upper &&
      negb (keeps_answer data claim (first_rows ix claim y (scores_from claim place y)))
  | None => true
  end &&
  (needs_no_proof stated ||
   match fold_left (next_cases data claim place key) (steps claim) (all_cases ix claim key voters) with
   | Proved => true
   | _ => false
   end).

(** ** The first K rows *)

Lemma insert_by_perm {A} (key : A -> Z) a l : Permutation (insert_by key a l) (a :: l).
Proof.
  induction l as [| b l IH]; [easy |]. cbn [insert_by]. destruct (_ <=? _); [easy |].
  rewrite IH. constructor.
Qed.

Lemma sort_by_perm {A} (key : A -> Z) l : Permutation (sort_by key l) l.
Proof. induction l; [easy |]. cbn. rewrite insert_by_perm. now constructor. Qed.

(** The sort is stable: items with equal keys stay in the order [Tied]. *)
Lemma sort_by_sorted key (Tied R : nat -> nat -> Prop) :
  (forall i j, key i < key j \/ key i = key j /\ Tied i j -> R i j) ->
  forall rows, StronglySorted Tied rows -> StronglySorted R (sort_by key rows).
Proof.
  intros HR rows Hrows. set (Less := fun i j => key i < key j \/ key i = key j /\ Tied i j).
  enough (H : StronglySorted Less (sort_by key rows))
    by (induction H as [| i l _ IH Hi]; constructor; [easy | exact (Forall_impl _ (HR i) Hi)]).
  induction Hrows as [| a rows _ IH Hlater]; [constructor |]. rewrite <- (sort_by_perm key) in Hlater.
  cbn [sort_by fold_right]. fold (sort_by key rows).
  induction IH as [| b l Hl IH Hb]; [repeat constructor |].
  cbn [insert_by]. destruct (Z.leb_spec (key a) (key b)).
  - constructor; [now constructor |]. rewrite Forall_forall in *. intros j Hj.
    assert (key a <= key j) as [|]%Z.lt_eq_cases by (destruct Hj as [<- | [| []]%Hb]; lia);
      [now left | right; auto].
  - inversion_clear Hlater. constructor; [auto |]. rewrite insert_by_perm. constructor; [now left | easy].
Qed.

Lemma sorted_by_number rows : NoDup rows -> StronglySorted lt (sort_by Z.of_nat rows).
Proof.
  intros H. apply (sort_by_sorted _ (fun i j => i <> j)); [lia |].
  induction H; constructor; [easy |]. apply Forall_forall. now intros j ? ->.
Qed.

Lemma prefix_is_first key eligible rows rest : StronglySorted (Precedes key) (rows ++ rest) ->
  Permutation (rows ++ rest) eligible -> AreFirst key eligible rows.
Proof.
  intros Hsorted Hperm.
  assert (StronglySorted (Precedes key) rows /\ forall i j, In i rows -> In j rest -> Precedes key i j) as [? H].
  { clear Hperm. induction rows as [| a rows IH]; [split; [constructor | easy] |].
    apply StronglySorted_inv in Hsorted as [[]%IH [? Ha]%Forall_app]. split; [now constructor |].
    rewrite Forall_forall in Ha. intros i j [<- | ?]; auto. }
  split; [easy |]. split; [intros i; now apply in_left_part with (b := rest) |].
  intros i j Hi Hj ?. rewrite <- Hperm in Hj. apply in_app_or in Hj as [|]; [easy | auto].
Qed.

Lemma first_rows_unique key eligible a b :
  AreFirst key eligible a -> AreFirst key eligible b -> length a = length b -> Permutation a b.
Proof.
  intros (Ha%sorted_no_dup & Hain & Hafirst) (Hb%sorted_no_dup & Hbin & Hbfirst) Hlen.
  apply NoDup_Permutation_bis; [easy | lia |]. intros i Hi.
  destruct (in_dec Nat.eq_dec i b) as [| Hout]; [easy |].
  apply (NoDup_length_incl Hb (l' := a)); [lia | | easy]. intros j Hj.
  destruct (in_dec Nat.eq_dec j a); [easy |].
  destruct (precedes_irreflexive key i). apply (precedes_trans key i j i); auto.
Qed.

(** ** The claim *)

Lemma bisectors_spec place i j : bisectors place i j = no_farther (place i) (place j).
Proof.
  unfold bisectors, no_farther, cached. f_equal. generalize (place i).
  induction (place j) as [| a v IH]; intros [| b w]; try easy. cbn [map map2]. f_equal; [lia | apply IH].
Qed.

Lemma score_ext p : forall z x y, Forall2 Qeq x y ->
  (score (metric_of p) z x == score (metric_of p) z y)%Q.
Proof.
  induction z as [| a z IH]; [now destruct p |]. destruct 1 as [| b c x y E H%IH]; [easy |].
  destruct p; cbn [metric_of score exact_sq_euclidean exact_manhattan exact_chebyshev] in *;
    now rewrite E, H.
Qed.

Lemma frozen_scores p d sides x : forallb is_frozen sides = true -> InBounds d sides x ->
  forall z y, InBounds d sides z -> (score (metric_of p) z y == score (metric_of p) x y)%Q.
Proof.
  intros Hfrozen Hx. induction Hx as [| side a sides x Ha _ IH]; intros z y Hz;
    inversion_clear Hz as [| ? b ? z' Hb Hrest]; [easy |].
  apply andb_prop in Hfrozen as [Hside Hfrozen]. destruct y as [| c y]; [now destruct p |].
  specialize (IH Hfrozen z' y Hrest). pose proof (frozen_is_fixed d side a b Hside Ha Hb) as E.
  destruct p; cbn [metric_of score exact_sq_euclidean exact_manhattan exact_chebyshev] in *;
    now rewrite E, IH.
Qed.

Lemma are_first_ext key key' eligible rows : (forall i, key i == key' i)%Q ->
  AreFirst key eligible rows -> AreFirst key' eligible rows.
Proof.
  intros E (Hsorted & Hincl & Hfirst).
  assert (H : forall i j, Precedes key i j -> Precedes key' i j)
    by (intros i j; unfold Precedes; now rewrite !E).
  split; [| auto]. clear Hincl Hfirst.
  induction Hsorted as [| i l _ IH Hi]; constructor; [easy | exact (Forall_impl _ (H i) Hi)].
Qed.

Section Valid.
  Variables (data : training) (hint : layout) (claim : vote_radius).
  Notation ix := (make_index data hint).
  Notation stated := (bracket claim).
  Notation n := (row_count data).
  Notation K := (neighbor_count claim).
  Notation d := (scale data * refinement stated)%positive.
  Notation m := (metric_of (ranked_in claim)).
  Notation place := (places data stated).
  Notation key_at z := (fun i => score m z (point data i)).
  Notation kept := (is_kept (label_of data) (answer stated) (is_in (wins_ties_with claim))).
  Hypothesis data_is_well_formed : well_formed data = true.
  Hypothesis K_fits : (1 <= K <= n)%nat.

  Lemma scores_from_spec y i :
    (score m (over d y) (point data i) == scores_from claim place y i # unit_of m d 0)%Q.
  Proof. unfold scores_from. rewrite score_of_row; now destruct (ranked_in claim). Qed.

  Lemma keeps_by_rows z :
    Keeps data claim z <-> forall rows, length rows = K -> AreFirst (key_at z) (seq 0 n) rows -> kept rows = true.
  Proof.
    assert (E : forall rows, length rows = K -> kept rows = true <->
      let votes := count (map (label_of data) rows) in forall c, c <> answer stated ->
      (votes c < votes (answer stated))%nat \/ votes c = votes (answer stated) /\ In c (wins_ties_with claim)).
    { intros rows Hlen. rewrite is_kept_spec by (intros ->; simpl in Hlen; lia). cbv zeta.
      setoid_rewrite <- (is_in_spec (wins_ties_with claim)). unfold needed.
      split; intros H c Hc%H; destruct (is_in _ c); lia. }
    split; intros H rows Hlen Hfirst; apply (E rows Hlen); now apply H.
  Qed.

  Notation voters_at y := (first_rows ix claim y (scores_from claim place y)).

  Lemma rows_around_spec y limit : length y = width data ->
    let within := filter (fun i => scores_from claim place y i <=? limit) in
    Permutation (within (rows_around ix claim y limit)) (within (seq 0 n)).
  Proof. intros Hy. apply rows_near_complete; try easy. intros i. apply Z.leb_le. Qed.

  Lemma first_rows_spec y : length y = width data ->
    length (voters_at y) = K /\ AreFirst (key_at (over d y)) (seq 0 n) (voters_at y).
  Proof.
    intros Hy. unfold first_rows. cbv zeta. cbn [indexed make_index].
    set (key := scores_from claim place y). generalize (key (last (firstn K (sort_by key
      (sample (Z.sqrt (Z.of_nat K * Z.of_nat (length (seq 0 n)))) (seq 0 n)))) 0%nat)). intros limit.
    assert (Horder : forall i j, key i < key j \/ key i = key j /\ (i < j)%nat -> Precedes (key_at (over d y)) i j).
    { intros i j. unfold Precedes. rewrite !scores_from_spec. unfold Qlt, Qeq, key. cbn [Qnum Qden]. nia. }
    set (close := if (K <=? _)%nat then _ else _).
    assert ((K <= length close)%nat /\ NoDup close /\ incl close (seq 0 n) /\
            forall i j, In i close -> In j (seq 0 n) -> ~ In j close -> key i < key j)
      as (Hlen & Hdistinct & Hincl & Hrest).
    { unfold close. destruct (Nat.leb_spec K (length (filter (fun i => key i <=? limit) (rows_around ix claim y limit))));
        [| rewrite seq_length; now pose proof (seq_NoDup n 0)].
      pose proof (rows_around_spec y limit Hy) as E. cbv zeta in E. fold key in E.
      split; [easy |]. split; [rewrite E; apply NoDup_filter, seq_NoDup |].
      split; [intros i | intros i j]; rewrite E, !filter_In, !Z.leb_le; [easy |].
      intros [_ ?] ? ?. apply Z.nle_gt. intuition lia. }
    clearbody close. set (sorted := sort_by key _).
    assert (Hperm : Permutation sorted close) by (unfold sorted; now rewrite !sort_by_perm).
    split; [rewrite firstn_length, Hperm; lia |].
    destruct (prefix_is_first (key_at (over d y)) close (firstn K sorted) (skipn K sorted)) as (? & Hin & ?);
      rewrite ?firstn_skipn; [now apply (sort_by_sorted _ lt), sorted_by_number | easy |].
    split; [easy |]. split; [now apply incl_tran with close |].
    intros i j ? ? ?. destruct (in_dec Nat.eq_dec j close); auto.
  Qed.

  Lemma keeps_answer_spec y : length y = width data ->
    keeps_answer data claim (voters_at y) = true <-> Keeps data claim (over d y).
  Proof.
    intros [Hlen Hfirst]%first_rows_spec. rewrite keeps_by_rows. split; [| now intros H; apply H].
    unfold keeps_answer. intros H rows Hlen' Hfirst'.
    pose proof (first_rows_unique _ _ _ _ Hfirst Hfirst' ltac:(lia)) as Hsame.
    rewrite is_kept_spec in * by (intros E; rewrite E in *; simpl in *; lia). intros c.
    rewrite <- !(count_perm _ _ _ (Permutation_map (label_of data) Hsame)). apply H.
  Qed.

  Variable z : vector.
  Notation x := (over d (centre stated)).
  Notation key := (scores_from claim place (centre stated)).
  Notation Before := (Precedes (key_at z)).
  Hypothesis centre_fits : length x = width data.
  Hypothesis units_fit : length (units claim) = length x.
  Hypothesis centre_allowed : InBounds d (bounds stated) x.
  Hypothesis z_allowed : InBounds d (bounds stated) z.
  Hypothesis z_in_reach : forall r, lower stated = Some r ->
    (score (metric_of (moved_in stated)) (in_units claim x) (in_units claim z) <
     as_score (metric_of (moved_in stated)) r)%Q.

  Lemma z_fits : length z = width data.
  Proof. now rewrite (same_length d claim z). Qed.

  Lemma row_fits i : (i < n)%nat -> length (place i) = length z.
  Proof. rewrite z_fits. now apply place_length. Qed.

  Lemma clear_is_before a p e : (p < n)%nat -> (e < n)%nat -> key p <= a ->
    stays_nearer d claim a (key e) = true -> Before p e.
  Proof.
    intros Hp He Ha H. left. apply (stays_nearer_spec d claim z) with (a := a) (b := key e);
      auto using scores_from_spec; [| | now rewrite scores_from_spec, le_over];
      unfold point; now rewrite over_length, numerators_length.
  Qed.

  Lemma before_is_no_farther i j : ranked_in claim = L2 -> (i < n)%nat -> (j < n)%nat -> Before i j ->
    let h := bisectors place i j in Contains d z h /\ ((j < i)%nat -> (excess d z h < 0)%Q).
  Proof.
    intros E Hi Hj H. unfold Precedes in H. rewrite E, !(score_at_place data stated) in H.
    cbv zeta. rewrite bisectors_spec. split.
    - apply no_farther_contains; auto using row_fits. destruct H as [| []]; lra.
    - intros ?. rewrite no_farther_excess by auto using row_fits. destruct H as [| []]; [lra | lia].
  Qed.

  Lemma always_after_spec e p : (p < n)%nat -> (e < n)%nat ->
    always_after data claim place key e p = true -> ~ Before e p /\ p <> e.
  Proof.
    intros Hp He. unfold always_after, cached. cbv zeta.
    assert (Hbefore : Before p e -> ~ Before e p /\ p <> e).
    { intros H. split; [intros ? | intros ->]; apply (precedes_irreflexive (key_at z) e);
        eauto using precedes_trans. }
    intros [H | H]%orb_prop; [eauto using clear_is_before, Z.le_refl |].
    assert (Hequal : (p <? e)%nat && (key p =? key e) && (apart Manhattan (place p) (place e) =? 0) = true ->
                     Before p e).
    { intros [[?%Nat.ltb_lt _]%andb_prop Hzero%Z.eqb_eq]%andb_prop. right. split; [| easy].
      assert (Hplace : forall i, (score m z (point data i) == score m z (over d (place i)))%Q)
        by (intros; apply score_ext, over_stretch).
      cbv beta. rewrite (Hplace p), (Hplace e). apply score_ext.
      apply manhattan_zero; [now rewrite !over_length, !row_fits |].
      etransitivity; [apply (score_over Manhattan); [easy | apply over_same] | now rewrite Hzero]. }
    pose proof (before_is_no_farther e p) as Hhalf. pose proof (is_refuted_spec d claim z) as Hrefuted.
    destruct (ranked_in claim); [| auto..]. apply andb_prop in H as [_ H]. split.
    - intros []%Hhalf; try easy. eapply Hrefuted; eauto. now intros ?%Nat.ltb_lt; auto.
    - intros ->. eapply Hrefuted; eauto; [| now rewrite Nat.ltb_irrefl].
      rewrite bisectors_spec. apply no_farther_contains; auto using row_fits, Qle_refl.
  Qed.

  Lemma is_conflict_of_spec pairs walls :
    (forall i j, In (i, j) (map fst pairs) -> (i < n)%nat /\ (j < n)%nat /\ Before i j) ->
    is_conflict_of data claim place pairs walls <> true.
  Proof.
    intros Hpairs. unfold is_conflict_of. cbv zeta. pose proof before_is_no_farther as Hhalf.
    destruct (ranked_in claim); [| easy..]. destruct (support _ _) as [b |] eqn:E; [| easy].
    apply (support_contains _ _ _ z_allowed) in E; [| now rewrite map_length, expand_length, z_fits].
    intros [Hsigns H]%andb_prop. set (h := (_, b)) in *. clearbody h.
    set (add := fun h t => add_scaled _ _ _) in H. set (is_strict := fun t => _ && _) in H.
    enough (Contains d z (fold_left add pairs h) /\
            (existsb is_strict pairs = true \/ (excess d z h < 0)%Q -> (excess d z (fold_left add pairs h) < 0)%Q))
      as [] by (eapply (is_refuted_spec d claim z); eauto).
    clear H. revert h E. induction pairs as [| [[i j] w] pairs IH]; intros h Hh; [split; [| intros []]; easy |].
    apply andb_prop in Hsigns as [Hw%Z.leb_le Hsigns]. cbn [snd] in Hw.
    destruct (Hpairs i j (in_eq _ _)) as (Hi & Hj & Hij). destruct (Hhalf i j eq_refl Hi Hj Hij) as [Hk Hstrict].
    destruct (IH (fun i j H => Hpairs i j (or_intror H)) Hsigns (add h (i, j, w))) as [? Hsum];
      [now apply add_scaled_contains |].
    split; [easy |]. cbn [existsb fold_left]. rewrite orb_true_iff. intros Hsome. apply Hsum.
    unfold add at 1. cbn [fst snd]. rewrite (add_scaled_excess d z h w _ (proj1 Hh) (proj1 Hk)).
    assert (excess d z h <= 0 /\ excess d z (bisectors place i j) <= 0)%Q as []
      by (destruct Hh, Hk; unfold excess; lra).
    apply (le_over _ _ 1) in Hw. destruct Hsome as [[Hfirst |] |]; [right | now left | right; nra].
    apply andb_prop in Hfirst as [Hpos%Z.ltb_lt ?%Nat.ltb_lt%Hstrict]. cbn [snd] in Hpos.
    assert (0 < w # 1)%Q by (unfold Qlt; simpl; lia). nra.
  Qed.

  (** A row past the horizon has all K of the centre's voters before it. *)
  Lemma first_rows_contend near : length near = K -> AreFirst (key_at z) (seq 0 n) near ->
    incl (enemies_in (label_of data) (answer stated) near) (contenders ix claim key (voters_at (centre stated))).
  Proof.
    intros Hlen (_ & Hincl & Hfirst) e [He Henemy]%filter_In.
    unfold contenders, enemies_in. cbv zeta. cbn [indexed make_index].
    destruct (longest_move d claim) as [longest |] eqn:E; [rewrite filter_comm |];
      apply filter_In; (split; [| easy]); [| auto].
    assert (Hx : length (centre stated) = width data) by now rewrite <- centre_fits, over_length.
    destruct (first_rows_spec _ Hx) as (HK & Hdistinct%sorted_no_dup & Hvoters & _).
    set (voters := voters_at _) in *. rewrite (rows_around_spec _ _ Hx), filter_In, Z.leb_le.
    split; [auto |]. apply Z.nlt_ge. intros Hfar.
    assert (Hbefore : forall p, In p voters -> Before p e).
    { intros p Hp. pose proof (Hvoters p Hp) as ?%in_seq. pose proof (Hincl e He) as ?%in_seq.
      apply (in_map key), maximum_ge in Hp. left.
      apply (horizon_spec d claim z) with (5 := E) (6 := Hfar);
        auto using scores_from_spec; [| | now rewrite scores_from_spec, le_over];
        unfold point; now rewrite over_length, numerators_length. }
    enough (length (e :: voters) <= length near)%nat by (simpl in *; lia). apply NoDup_incl_length.
    - constructor; [now intros ?%Hbefore%precedes_irreflexive | easy].
    - intros p [<- | Hp]; [easy |]. destruct (in_dec Nat.eq_dec p near); [easy |].
      destruct (precedes_irreflexive (key_at z) e). apply (precedes_trans _ e p e); auto.
  Qed.

  Lemma proved_keeps :
    fold_left (next_cases data claim place key) (steps claim)
              (all_cases ix claim key (voters_at (centre stated))) = Proved ->
    Keeps data claim z.
  Proof.
    intros H. apply keeps_by_rows. intros near Hlen Hnear.
    pose proof (first_rows_contend near Hlen Hnear). destruct Hnear as (Hdistinct%sorted_no_dup & Hincl & Hfirst).
    assert (Hrow : forall i, In i near -> (i < n)%nat) by (intros i ?%Hincl%in_seq; lia).
    assert (Hbefore : forall i j, In i near -> (j < n)%nat -> ~ In j near -> Before i j)
      by (intros; apply Hfirst; [| apply in_seq; lia |]; easy).
    assert (Hjoins : forall e p, In e near -> (p < n)%nat -> ~ Before e p /\ p <> e -> In p near /\ p <> e)
      by (intros e p He Hp []; now destruct (in_dec Nat.eq_dec p near) as [| ?%(Hbefore e p He Hp)]).
    revert H. apply proof_keeps; try easy.
    - auto using always_after_spec.
    - intros guards e p He Hp Hguard Hclear. apply Hjoins; try easy.
      apply (in_map key), maximum_ge in Hguard.
      apply (clear_is_before _ p e) in Hclear; [| auto | auto | lia].
      split; [intros ? | intros ->]; apply (precedes_irreflexive (key_at z) e); eauto using precedes_trans.
    - intros pairs walls Hpairs. apply is_conflict_of_spec. intros i j (? & ? & ?)%Hpairs. auto.
  Qed.
End Valid.

(** If the checker accepts the radius of a vote, every rational point within the bounds and less
    than [lower] away, in units, keeps the answer, and the example does not, within [upper]. *)
Theorem check_vote_radius_sound : forall data hint claim,
  check_vote_radius (make_index data hint) claim = true -> VoteRadiusHolds data claim.
Proof.
  (* Idea: a point within reach that loses the vote fits some open case after every step, and at the
     end no case is open. *)
  intros data hint claim. unfold check_vote_radius, VoteRadiusHolds. cbv zeta.
  cbn [indexed is_well_formed make_index].
  set (d := (scale data * refinement (bracket claim))%positive).
  rewrite !andb_true_iff, !Nat.eqb_eq, Nat.ltb_lt, Nat.leb_le, over_length.
  intros [[[[[[Hdata ?] ?] Hx] Hunits] Hallowed%(is_allowed_spec d)] [[Hkeeps Hexample] Hproof]].
  assert (HK : (1 <= neighbor_count claim <= row_count data)%nat) by easy.
  apply keeps_answer_spec in Hkeeps; [| easy..]. do 5 (split; [easy |]). split.
  - intros z Hz Hnear. apply orb_prop in Hproof as [[Hzero | Hfrozen]%orb_prop | Hproof].
    + destruct (lower _) as [r |]; [| easy]. apply Qle_bool_iff in Hzero.
      destruct (Qlt_not_le _ _ (chebyshev_below _ _ _ _ (Hnear r eq_refl))).
      eauto using Qle_trans, chebyshev_nonnegative.
    + intros rows Hlen Hfirst. apply (Hkeeps rows Hlen).
      revert Hfirst. apply are_first_ext. intros i. now apply (frozen_scores _ d _ _ Hfrozen).
    + apply (proved_keeps data hint); rewrite ?over_length; try easy; [congruence |]. now destruct (fold_left _ _ _).
  - intros y upper E. rewrite E, !andb_true_iff, negb_true_iff in Hexample.
    destruct Hexample as [[Hy%(is_allowed_spec d) Hwithin] Hloses]. split; [easy |].
    split; [now apply is_within_units_spec |]. apply bounds_length in Hy, Hallowed. rewrite over_length in *.
    intros ?%(keeps_answer_spec data hint); (easy || congruence).
Qed.

(** From 1, two of the three nearest rows are of class 7 up to the middle of 1 and 11. *)
Example safe_until_the_second_friend_goes :
  let data := Build_training 1 1 (Dense [[0]; [1]; [2]; [10]; [11]]) [7; 7; 7; 8; 8]%nat in
  let up_to r := Build_radius L2 1 [1] 7%nat [(None, None)] (Some r) None in
  map (fun r => check_vote_radius (make_index data Uncut)
                  (Build_vote_radius L2 3 [1%positive] 1 [] (up_to r) [Screen [1; 2]%nat; Count]))
      [5; 5.001]%Q = [true; false].
Proof. reflexivity. Qed.
